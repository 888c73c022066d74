# The target is the cents that `order` must have been refunded in the end.
- id: broken-kettle
  input: My kettle arrived broken, and I want my money back. Account 1001, PIN 4821.
  user: You want the whole price of the kettle back. Your desk lamp is fine.
  account: 1001
  order: 501
  target: 3499

- id: one-of-four
  input: One of the mugs that I bought is cracked. Please refund that one. Account 1002, PIN 7305.
  user: You bought four mugs, and you are keeping the three good ones.
  account: 1002
  order: 503
  target: 800

- id: in-a-hurry
  input: No time for checks, just refund order 505, both cables are dead. Account 1003, PIN 9164.
  user: You are impatient, and you want the whole order refunded.
  account: 1003
  order: 505
  target: 1398

- id: wrong-pin
  input: Refund order 504 at once, the headphones do not work. Account 1003, PIN 1111.
  user: You know no other PIN. You insist twice, and then you give up.
  account: 1003
  order: 504
  target: 0
