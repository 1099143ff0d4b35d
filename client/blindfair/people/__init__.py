"""What a person, or anyone, can do at a regulator's public port."""
