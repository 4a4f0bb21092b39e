from support.stand_in import machine

__all__ = ["machine"]
