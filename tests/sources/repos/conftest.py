import pytest

from checkouts import Checkout
from ipyrlm.sources import unpack

SHOP = {
    "shop/__init__.py": "",
    "shop/policy.py": (
        "LIMIT = 3\n\n\n"
        "def require_tenant(route):\n"
        "    # require_tenant wraps a route\n"
        "    return route\n"
    ),
    "shop/store.py": (
        "class Store:\n"
        "    def save(self, order):\n"
        '        self.db.execute("insert", order)\n\n'
        "    def purge(self):\n"
        "        self.db.execute(\n"
        '            "delete"\n'
        "        )\n"
    ),
    "shop/routes.py": (
        "from shop.policy import require_tenant\n"
        "from .store import Store\n\n\n"
        "@require_tenant\n"
        "def create(order):\n"
        "    Store().save(order)\n\n\n"
        "def wipe():\n"
        "    Store().purge()\n"
    ),
    "web/api.ts": "export function fetchOrders(page: number) {\n  return get('/orders', page);\n}\n"
    + "// Nothing is cached here.\n" * 8,
    "web/page.ts": (
        "import { fetchOrders } from './api';\n\nexport const show = () => fetchOrders(1);\n"
    ),
    "README.md": "# Shop\n\nOrders need a tenant.\n",
}


@pytest.fixture
def new_checkout(tmp_path, services):
    return lambda name, *init: Checkout(tmp_path / name, services, *init)


@pytest.fixture
def checkout(new_checkout):
    return new_checkout("project")


@pytest.fixture
def project(checkout):
    checkout.commit(SHOP, "Open the shop")
    return checkout


@pytest.fixture
def repo(project):
    return project.open("HEAD")


@pytest.fixture
def repo_of(checkout):
    return lambda files: checkout.write(files).open()


@pytest.fixture
def pack(tmp_path_factory):
    return lambda source: source._pack_(tmp_path_factory.mktemp("parcel"))


@pytest.fixture
def hand_over(pack, services):
    return lambda source: unpack(pack(source), services)
