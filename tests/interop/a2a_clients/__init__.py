"""A2A, through the official clients and over plain HTTP."""
