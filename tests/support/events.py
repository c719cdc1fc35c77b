class Recorder(list):
    """An event sink that keeps `(event, caller)` pairs."""

    def __call__(self, event, caller):
        self.append((event, caller))

    def of(self, kind):
        return [event for event, _ in self if isinstance(event, kind)]
