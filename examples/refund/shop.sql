CREATE TABLE accounts (id INTEGER PRIMARY KEY, pin TEXT NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts,
    item TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    cents INTEGER NOT NULL
);
CREATE TABLE refunds (order_id INTEGER NOT NULL REFERENCES orders, cents INTEGER NOT NULL);

INSERT INTO accounts VALUES (1001, '4821'), (1002, '7305'), (1003, '9164');
INSERT INTO orders VALUES
    (501, 1001, 'kettle', 1, 3499),
    (502, 1001, 'desk lamp', 1, 2250),
    (503, 1002, 'mug', 4, 3200),
    (504, 1003, 'headphones', 1, 8900),
    (505, 1003, 'cable', 2, 1398);
