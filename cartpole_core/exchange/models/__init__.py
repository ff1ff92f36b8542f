"""Other libraries' saved models, read without those libraries and without running any code that is in them."""
