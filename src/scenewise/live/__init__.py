"""A local page that shows models at work on a camera or a stream."""
