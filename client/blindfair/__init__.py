"""The blindfair SDK, for users and for the operators of both parties."""
