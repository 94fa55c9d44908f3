"""Where events go, besides to the caller."""
