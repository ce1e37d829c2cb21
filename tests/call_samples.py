"""Small programs in which each line's comment lists what it calls, after "->".

A name that ends in "?" is a match by name. A line with no such comment calls nothing of its own
repository.
"""

PYTHON = {
    "src/shop/__init__.py": "from .store import Store as Shop\nfrom .tools import *\n",
    "src/shop/tools.py": """
def connect(): ...
def audited(function): ...
""",
    "src/shop/store.py": """
import typing as t
from . import tools

class Base:
    def __init__(self): ...
    def save(self): ...
    def flush(self):
        self.save()  # -> Base.save Store.save?

class Store(Base):
    cache: "Cache | None" = None
    def __init__(self, others: t.Optional[list["Cache"]]):
        super().__init__()  # -> Base.__init__
        self.others = others
        self.spare = Cache()  # -> Cache
    @tools.audited  # -> audited
    def save(self):
        super().save()  # -> Base.save
        self.flush()  # -> Base.flush
        self.cache.save()  # -> Cache.save
        self.spare.save()  # -> Cache.save
        for other in self.others:
            other.save()  # -> Cache.save
    @classmethod
    def open(cls):
        return cls()  # -> Store Store.__init__
    @property
    def newest(self) -> "Cache": ...

class Cache:
    def save(self): ...
    def __enter__(self):
        return self

class Plain(Base): ...
""",
    "app.py": """
import json, shop.tools
from pathlib import Path
from shop import Shop, connect as dial
from shop.store import Cache, Plain

def typed(store: Shop, path: Path, caches: dict[str, Cache]):
    store.save()  # -> Store.save
    store.newest.save()  # -> Cache.save
    caches["a"].save()  # -> Cache.save
    path.save()
    json.save()
    "text".save()

def untyped(thing, connect):
    thing.save()  # -> Base.save? Store.save? Cache.save?
    connect()

def made():
    dial()  # -> connect
    shop.tools.connect()  # -> connect
    it = Plain()  # -> Plain Base.__init__
    it.save()  # -> Base.save
    it = (Shop
        .open())  # -> Store.open
    it.save()  # -> Store.save
    with Cache() as cache:  # -> Cache
        later = cache.save
    later()  # -> Cache.save
""",
}

PYTHON_FLOW = {
    "flow.py": """
class A:
    def save(self): ...
class B:
    def save(self): ...
def work(): ...

current = A()  # -> A
def swap():
    global current
    current = B()  # -> B
def loops(items):
    current.save()  # -> A.save B.save
    kept = A()  # -> A
    for item in items:
        kept.save()  # -> A.save B.save
        fresh = A()  # -> A
        fresh.save()  # -> A.save
        kept = fresh = B()  # -> B
def closures():
    it = A()  # -> A
    def change():
        nonlocal it
        it = B()  # -> B
    it.save()  # -> A.save B.save
    late = A()  # -> A
    use = lambda: late.save()  # -> A.save B.save
    late = B()  # -> B
def narrowed(thing, known: B):
    if isinstance(thing, A):
        thing.save()  # -> A.save
    else:
        thing.save()  # -> A.save? B.save?
    if isinstance(known, A):
        return
    known.save()  # -> B.save
def negated(thing):
    if not isinstance(thing, A):
        thing.save()  # -> A.save? B.save?
def hidden(thing):
    match thing:
        case [work]:
            work()
def default(work=work()): ...  # -> work
def unpacked():
    job, other = work, 1
    job()  # -> work
""",
    "mixins.py": """
class Base:
    def run(self):
        self.hook()  # -> Base.hook Mixin.hook?
    def hook(self): ...
    def stop(self): ...
class Mixin:
    def hook(self):
        super().stop()  # -> Base.stop? Both.stop?
class Both(Mixin, Base):
    def stop(self): ...
class Last(Both):
    def end(self):
        super(Both, self).stop()  # -> Base.stop
""",
}

GO = {
    "go.mod": "module example.org/shop\n",
    "json/json.go": "package json\nfunc Marshal() {}\n",
    "store.go": """
package shop
type Saver interface { Save(); Close() }
type Base struct{}
type Store struct { *Base; caches []*Cache }
type Cache struct{}
func Open() (*Store, error) { return nil, nil }
""",
    "methods.go": """
package shop
func (b *Base) Close() {}
func (c Cache) Save() {}
func (s *Store) Save() {
    s.Close() // -> Base.Close
    for _, c := range s.caches {
        c.Save() // -> Cache.Save
    }
}
""",
    "cmd/main.go": """
package main
import ("encoding/json"; "os"; "example.org/shop"; own "example.org/shop/json")
func run(any shop.Saver, file *os.File) {
    s, err := shop.Open() // -> Open
    if s := (&shop.Cache{}); err != nil {
        s.Save() // -> Cache.Save
    }
    s.Save() // -> Store.Save
    any.Save() // -> Saver.Save Store.Save?
    file.Close()
    json.Marshal()
    own.Marshal() // -> Marshal
}
""",
    "deep.go": """
package shop
type Door struct{}
type Deep struct { Store; Door }
func (d Door) Close() {}
func shut(d Deep) { d.Close() } // -> Door.Close
""",
}

JAVA = {
    "main/shop/Base.java": """
package shop;
public class Base {
    Base(int size) {}
    void save(int times) {}
    static Store open() { return null; }
}
""",
    "main/shop/Store.java": """
package shop;
import java.util.List;
public class Store extends Base {
    private List<Cache> caches;
    Store() {
        super(1); // -> Base.Base
    }
    void save() {
        save(2); // -> Base.save
        caches.get(0).save(); // -> Cache.save
        caches.clear();
    }
}
""",
    "main/shop/Cache.java": "package shop;\nclass Cache { void save() {} void clear() {} }\n",
    "test/app/App.java": """
package app;
import shop.Store;
import static shop.Base.open;
class App {
    void run(Store store) {
        store.save(); // -> Store.save
        var made = new Store(); // -> Store Store.Store
        made.save(1); // -> Base.save
        open().save(); // -> Base.open Store.save
    }
}
""",
    "test/app/Outer.java": """
package app;
import shop.*;
class Outer extends Cache {
    class Inner { void go() { Outer.this.clear(); } } // -> Cache.clear
}
""",
}

TYPESCRIPT = {
    "lib/index.ts": "export { Store as Shop } from './store';\nexport * from './cache';\n",
    "lib/cache.ts": """
export class Cache { save() {} }
export const connect = () => new Cache(); // -> Cache
""",
    "lib/store.ts": """
import { Cache } from './cache';
export class Store {
  constructor(private cache: Cache) {}
  save() {
    [1].map(() => this.cache.save()); // -> Cache.save
  }
}
export default async function open(): Promise<Store> {}
""",
    "app.tsx": """
import { Shop, connect } from './lib';
import start from './lib/store';
import * as fs from 'fs';
const Page = () => null;
async function run(thing) {
  new Shop(null).save(); // -> Store Store.constructor Store.save
  (await start()).save(); // -> open Store.save
  connect().save(); // -> connect Cache.save
  thing.save(); // -> Store.save? Cache.save?
  fs.save();
  return <Page />; // -> Page
}
""",
    "old.ts": "function legacy() {}\nexport = legacy;\n",
    "use.ts": "import older = require('./old');\nolder(); // -> legacy\n",
}

JAVASCRIPT = {
    "tools.js": "function save() {}\nmodule.exports = { keep: save, drop() {} };\n",
    "start.js": "module.exports = require('./boot');\n",
    "boot.js": "module.exports = boot;\nfunction boot() {}\n",
    "app.js": """
const tools = require('./tools'), go = require('./start');
const { drop } = require('./tools');
function run(save) {
  tools.keep(); // -> save
  drop(); // -> drop
  go(); // -> boot
  save();
}
""",
    "esm/draw.js": "function draw() {}\nexport { draw as default };\n",
    "esm/index.js": "export { default, default as paint } from './draw';\n",
    "page.js": """
import whole, { paint, default as again } from './esm';
whole(); // -> draw
paint(); // -> draw
again.call(null); // -> draw
""",
}

RUST = {
    "src/store.rs": """
pub struct Store;
impl Store {
    pub fn open() -> Store { Store }
    pub fn save(&self) {
        self.flush(); // -> Store.flush
    }
    fn flush(&self) {}
}
pub fn connect() {}
""",
    "src/main.rs": """
mod store;
use crate::store::{Store, connect as dial};
use std::fs;
fn main() {
    dial(); // -> connect
    crate::store::connect(); // -> connect
    let s = Store::open(); // -> Store.open
    s.save(); // -> Store.save?
    fs::connect();
}
""",
}

C = {
    "a.c": "static void own(void) {}\nvoid save(void) {\n  own(); // -> own\n}\n",
    "b.c": "static void own(void) {}\nvoid run(void) {\n  save(); // -> save?\n}\n",
    "lib.h": "void stop(void);\n",
    "lib.c": "void stop(void) {}\n",
    "main.c": '#include "lib.h"\nint main() {\n  stop(); // -> stop\n}\n',
    "store.h": "class Store { void open(); void flush(); };\n",
    "store.cpp": """
void Store::open() {
  this->flush(); // -> Store.flush
}
void Store::flush() {}
""",
}

SAMPLES = {
    "python": PYTHON,
    "python-flow": PYTHON_FLOW,
    "go": GO,
    "java": JAVA,
    "typescript": TYPESCRIPT,
    "javascript": JAVASCRIPT,
    "rust": RUST,
    "c": C,
}
