"""ingress-tcp: a database gets its routes, and keeps its old host when the base domain changes."""

from __future__ import annotations

import json

from demo_kit import Demo

ROUTES = "ingressroutetcps.traefik.io"


def show(demo: Demo) -> None:
    def set_base_domain(domain: str) -> None:
        patch = json.dumps({"spec": {"config": {"baseDomain": domain}}})
        demo.kubectl("patch", "plugin", "ingress-tcp", "--type=merge", "--patch", patch)

    def show_routes(newest: str) -> None:
        demo.wait(f"the route {newest}", lambda: demo.get(ROUTES, newest))
        demo.kubectl("get", ROUTES, "-o", "custom-columns=NAME:.metadata.name,RULE:.spec.routes[0].match")

    demo.say("ingress-tcp routes PostgreSQL through Traefik. No Traefik runs here, so its CRDs are stand-ins.")
    set_base_domain("db.example.test")
    demo.apply("plugins/ingress-tcp/tests/crds/traefik.io.yaml")
    demo.kubectl("wait", "--for=condition=Established", f"crd/{ROUTES}")
    demo.apply("plugins/ingress-tcp/examples/coredb.yaml")
    show_routes("extra-orders-rw")
    demo.say("A new base domain adds a route. The old one stays, so no connection string breaks.")
    set_base_domain("pg.example.test")
    show_routes("orders-rw-1")
