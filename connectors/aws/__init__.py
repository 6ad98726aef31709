"""AWS APIs, signed and parsed by boto3."""

from functools import partial

from connectors.aws.format import Action, Service
from connectors.handover import Handover
from connectors.transport import Exchange, Transport
from contracts.format.reach import NotConfigured, Reach
from contracts.format.sources import Kind
from contracts.responses import Response


class AwsTransport(Transport[Service, Action]):
    """boto3 is imported on first use, which spares processes that only accept calls."""

    connection_model = Service
    request_model = Action
    payload = "parameters"
    connects_slowly = True

    def destination(self, connection: Service) -> str:
        place = f"aws:{connection.service}:{connection.region.resolve()}"
        endpoint = connection.endpoint_url.resolve().rstrip("/")
        return f"{place} at {endpoint}" if endpoint else place

    def borrows_an_account(self, connection: Service) -> bool:
        named = (connection.access_key_id, connection.profile, connection.endpoint_url)
        return not any(setting.resolve() for setting in named)

    def require_reach(self, connection: Service, reach: Reach) -> None:
        key, profile = connection.access_key_id, connection.profile
        if profile or not key:
            # Until it is used, a profile that comes from elsewhere could be any.
            name = (profile if profile.is_literal else "*") or "default"
            reach.require(f"aws:{name}", "This host's own AWS identity")

    def require_credentials(self, connection: Service) -> None:
        super().require_credentials(connection)
        key = connection.access_key_id
        if key and not key.resolve() and not connection.profile.resolve():
            # boto3 would fall back on the host's own.
            if key.reads(Kind.ACCOUNT):
                raise NotConfigured(f"aws.access_key_id ({key}) is empty.")
            key.source.reach.require("aws:default", "This host's own AWS identity")

    def exchange(self, connection: Service, exchange: Exchange) -> Response:
        from connectors.aws.calling import call

        return Handover(exchange).run(partial(call, connection))


transport = AwsTransport()
