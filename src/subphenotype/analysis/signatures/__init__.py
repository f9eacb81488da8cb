"""The few variables that predict labels, and the models made of them."""
