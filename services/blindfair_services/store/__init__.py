"""What a party keeps in its database."""
