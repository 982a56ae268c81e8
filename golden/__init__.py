"""The reference: configuration, number formats, the integer model and the timing model."""
