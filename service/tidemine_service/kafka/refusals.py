"""Tells a cluster that says no, which stops the service, from one that is away, which it waits for."""

from kafka.errors import AuthorizationError, SaslAuthenticationFailedError


def is_refusal(error: BaseException) -> bool:
    refusals = (AuthorizationError, SaslAuthenticationFailedError)
    return isinstance(error, refusals) or isinstance(error.__cause__, refusals)
