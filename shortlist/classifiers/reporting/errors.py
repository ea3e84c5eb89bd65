"""What can go wrong in training and loading. Each message is written for the user."""


class TrainingError(ValueError):
    """These rows or settings cannot give a model."""


class CannotFineTune(TrainingError):
    """The encoder could not be fine-tuned. It can still be used as it is."""


class EncoderUnavailable(Exception):
    """The encoder cannot be found, downloaded or run."""


class ModelFileError(Exception):
    """A saved model cannot be opened, or its encoder is no longer the one it was trained with."""
