//! Terminal and HTML views.
