"""Text columns: word counts, word vectors, sentence models and augmentation."""
