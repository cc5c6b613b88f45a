"""The local shapes of an image, which the finish of a sample both measures and changes."""
