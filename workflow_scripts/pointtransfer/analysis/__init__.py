"""Looking inside an encoder, without training it."""
