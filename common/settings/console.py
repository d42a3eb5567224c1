"""The console's address, sessions and limits."""

from pydantic import Field

from common.settings.section import Section


class ConsoleConfig(Section, frozen=True):
    host: str = "127.0.0.1"
    """The address that the console listens on. Put a TLS proxy before any but loopback."""
    port: int = Field(8080, ge=0, le=65535)
    """The console's port; 0 takes a free one, which the log names."""
    secure_cookies: bool = False
    """Send cookies over HTTPS only, even if the proxy does not say that it speaks HTTPS."""
    trusted_proxies: str = "127.0.0.1"
    """Addresses or networks, with commas between, whose X-Forwarded headers are believed."""
    session_hours: float = Field(12, gt=0, le=24 * 365)
    """How long a sign-in lasts."""
    max_upload_bytes: int = Field(32 * 2**20, ge=1024)
    """The largest file that an admin may upload. `pasp import` takes larger ones."""
