"""Beds as an engineer sees them, and rolling a bundle out to them."""
