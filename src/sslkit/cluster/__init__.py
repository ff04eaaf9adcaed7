"""Methods that change the rows' representation, and then learn in it."""
