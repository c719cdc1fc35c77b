"""An OTLP/HTTP receiver that decodes what it is sent."""

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.origin import Origin


def attributes(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


class Collector(Origin):
    def __init__(self):
        super().__init__()
        self.spans = []
        self.metrics = {}
        self.resource = {}
        self.route("/v1/traces", self._traces)
        self.route("/v1/metrics", self._metrics)

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def point(self, name, **labels):
        metric = self.metrics[name]
        points = getattr(metric, metric.WhichOneof("data")).data_points
        (point,) = (each for each in points if attributes(each) == labels)
        return point

    def _traces(self, exchange):
        for group in ExportTraceServiceRequest.FromString(exchange.seen.body).resource_spans:
            self.resource = attributes(group.resource)
            self.spans += [span for scope in group.scope_spans for span in scope.spans]
        self._accept(exchange)

    def _metrics(self, exchange):
        for group in ExportMetricsServiceRequest.FromString(exchange.seen.body).resource_metrics:
            self.metrics |= {each.name: each for scope in group.scope_metrics for each in scope.metrics}
        self._accept(exchange)

    def _accept(self, exchange):
        kind = "application/x-protobuf"
        exchange.send(b"", kind, 200 if exchange.seen.headers["Content-Type"] == kind else 415)
