"""What the regulator offers the public: the page, its calls, invitations and the registry."""
