"""Finding plugin files, trusting them and importing them."""
