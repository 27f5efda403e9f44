"""From a file's text to its tokens, each traced back to where the user wrote it."""
