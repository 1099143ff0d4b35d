"""What the modeler's and the regulator's daemons do alike."""
