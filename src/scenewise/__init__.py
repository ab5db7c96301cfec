"""Object detection that uses the whole scene."""
