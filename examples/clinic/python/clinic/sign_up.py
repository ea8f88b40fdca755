"""What the product's back end does when a clinic signs up, with its management key."""

from visto import Client


def sign_up(product: Client, name: str, booking_url: str, booking_key: str, threshold: int) -> str:
    """Gives the key of the clinic's own bot."""
    product.put_tenant(
        scope := f"clinic/{name}",
        label=f"{name.title()} Clinic",
        vars={"threshold": threshold},
        destinations={"booking": {"url": booking_url, "headers": {"Authorization": f"Bearer {booking_key}"}}},
        # An approval node that this clinic drew in the flow editor.
        actions={"confirm_visit": {"permission": "visits.review", "send": {"via": "booking", "path": "/visits"}}},
    )
    product.invite(f"owner@{name}.example.com", admin_of=[scope])
    return product.add_agent(f"bot-{name}", scopes=[scope]).key
