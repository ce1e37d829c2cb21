// Makes a kernel's saved views interactive. The kernel holds their state and renders their HTML;
// this sends it what the user does, and patches its answers into the page.

const PATIENCE_MS = 5000;
const DRAG_PIXELS = 4;
const OWN_KEYS = "data-lm-suppress-shortcuts";

const scopeOf = (node) => node.closest("[data-scope]");

/** Make `old`'s children like `fresh`'s, keeping the focus, the scroll and what is being typed. */
function patch(old, fresh) {
  const keyOf = (node) => node.dataset?.key;
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const node of [...old.childNodes].filter(keyOf)) {
    if (keys.has(keyOf(node))) keyed.set(keyOf(node), node);
    else node.remove();
  }
  let next = old.firstChild;
  for (const node of wanted) {
    const alike = next?.nodeName === node.nodeName && !keyOf(next) ? next : null;
    const match = keyOf(node) ? keyed.get(keyOf(node)) : alike;
    if (!match) {
      old.insertBefore(node, next);
      continue;
    }
    while (next && next !== match && !keyOf(next)) {
      next = next.nextSibling;
      (next ? next.previousSibling : old.lastChild).remove();
    }
    if (next === match) next = next.nextSibling;
    else old.insertBefore(match, next);
    if (!match.isEqualNode(node)) update(match, node);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.nodeName === "INPUT" && old.defaultValue !== fresh.defaultValue) {
    old.value = fresh.defaultValue;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== OWN_KEYS) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, fresh);
}

class Mount {
  constructor(host, view, model) {
    Object.assign(this, { host, view, model });
    this.saved = host.querySelector(":scope > .rlm");
    this.live = document.createElement("div");
    this.live.className = "rlm mathjax_ignore tex2jax_ignore";
    this.live.tabIndex = -1;
    // Otherwise the notebook takes Enter, the arrows and single letters for its own commands.
    // It must be on the focused element itself, or Notebook 7 misses it.
    this.live.addEventListener("focusin", ({ target }) => target.setAttribute(OWN_KEYS, "true"));
    this.live.addEventListener("click", (event) => this.click(event));
    this.live.addEventListener("submit", (event) => this.submit(event));
    this.live.addEventListener("change", ({ target }) => {
      if (target.matches("select[data-action]")) this.send(target.dataset.action, target.value);
    });
    this.live.addEventListener("keydown", (event) => this.press(event));
    this.live.addEventListener("pointerdown", (event) => this.drag(event));
    this.live.addEventListener("input", ({ target }) => {
      if (target.type === "search" && !target.value) target.form.requestSubmit();
    });
    this.send("show");
  }

  send(action, value = "") {
    this.live.setAttribute("aria-busy", "true");
    // A kernel that has gone never answers, and the saved view works without one.
    this.timer ??= setTimeout(() => this.rest(), PATIENCE_MS);
    this.model.send({ view: this.view, action, value });
  }

  rest() {
    if (this.live.isConnected && this.saved) this.live.replaceWith(this.saved);
    const shown = this.saved ?? this.live;
    shown.classList.add("rlm-lost");
    for (const claim of shown.querySelectorAll("[data-if-lost]")) {
      claim.textContent = claim.dataset.ifLost;
    }
  }

  receive({ html, error, notebook, code }) {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (notebook) openNotebook(notebook, this.model, this.host);
    if (code && this.awaitsCode) {
      // The extension writes it into a cell. Other pages that show this view are sent it too.
      this.awaitsCode = false;
      this.host.dispatchEvent(new CustomEvent("ipyrlm-code", { bubbles: true, detail: code }));
    }
    if (html === undefined && error === undefined) return;
    this.live.removeAttribute("aria-busy");
    this.live.classList.remove("rlm-lost");
    if (error !== undefined) {
      const note = Object.assign(document.createElement("div"), { textContent: error });
      Object.assign(note, { className: "rlm-problem", role: "alert" });
      this.live.querySelector(":scope > [role=alert]")?.remove();
      this.live.append(note);
      note.scrollIntoView({ block: "nearest" });
      return;
    }
    const focused = this.live.contains(document.activeElement);
    const asked = this.live.querySelector(".rlm-ask");
    const fresh = Object.assign(document.createElement("template"), { innerHTML: html });
    patch(this.live, fresh.content);
    if (this.saved?.parentNode) this.saved.replaceWith(this.live);
    else if (!this.live.parentNode) this.host.append(this.live);
    // A run is redrawn every second, so after a silence its kernel may have gone.
    clearTimeout(this.silence);
    if (this.live.querySelector("[data-if-lost]")) {
      this.silence = setTimeout(() => this.host.isConnected && this.send("show"), PATIENCE_MS);
    }
    const asking = this.live.querySelector(".rlm-ask");
    if (asking && asking !== asked) {
      asking.scrollIntoView({ block: "nearest" });
      asking.querySelector("[data-focus]")?.focus();
    }
    if (focused && !this.live.contains(document.activeElement)) {
      this.live.focus({ preventScroll: true });
    }
  }

  /** A control inside a `data-scope`, such as the lines of a table's row, speaks for that part. */
  operate(control, value) {
    const scope = scopeOf(control)?.dataset.scope;
    this.send(scope ? `${scope} ${control.dataset.action}` : control.dataset.action, value);
  }

  click(event) {
    const control = event.target.closest(":is(summary, button, tr)[data-action]");
    // To select a row's text is not to click it.
    if (!control || (control.matches("tr") && !getSelection().isCollapsed)) return;
    event.preventDefault();
    this.operate(control, control.dataset.value);
  }

  submit(event) {
    event.preventDefault();
    const input = event.target.querySelector("input, textarea");
    this.operate(event.target, input.value);
    if ("clear" in event.target.dataset) input.value = "";
  }

  /** Choose a run of a chart's bars. */
  drag(start) {
    const chart = start.target.closest("[data-drag]");
    if (!chart || start.button) return;
    const bars = [...chart.children];
    const barAt = ({ clientX }) => {
      const { left, width } = chart.getBoundingClientRect();
      const bar = Math.floor(((clientX - left) / width) * bars.length);
      return Math.min(Math.max(bar, 0), bars.length - 1);
    };
    let chosen;
    chart.setPointerCapture(start.pointerId);
    chart.onpointermove = (now) => {
      if (!chosen && Math.abs(now.clientX - start.clientX) < DRAG_PIXELS) return;
      chosen = [barAt(start), barAt(now)].sort((a, b) => a - b);
      for (const [at, bar] of bars.entries()) {
        bar.classList.toggle("is-chosen", chosen[0] <= at && at <= chosen[1]);
      }
    };
    chart.onpointerup = chart.onpointercancel = ({ type }) => {
      chart.onpointermove = chart.onpointerup = chart.onpointercancel = null;
      if (!chosen) return;
      this.awaitsCode = type === "pointerup";
      this.send(this.awaitsCode ? "choose" : "show", chosen.join(" "));
    };
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") return this.host.closest(".jp-Cell")?.focus();
    if (event.key !== "Tab") event.stopPropagation();
    const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (sends && event.target.matches("textarea")) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
    if (event.target.matches("input, textarea")) return;
    const shortcut = [
      ...this.live.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`),
    ].find((control) => scopeOf(control) === scopeOf(event.target));
    const rows = [...this.live.querySelectorAll("summary, button[aria-expanded]")];
    const isOpen = event.target.parentNode.open ?? event.target.ariaExpanded === "true";
    const row = rows.indexOf(event.target);
    if (shortcut?.matches("input")) shortcut.select();
    else if (shortcut) shortcut.click();
    else if (row < 0 || !event.key.startsWith("Arrow")) return;
    else if (event.key === "ArrowDown") rows[row + 1]?.focus();
    else if (event.key === "ArrowUp") rows[row - 1]?.focus();
    else if (isOpen === (event.key === "ArrowLeft")) rows[row].click();
    event.preventDefault();
  }
}

/** A kernel that may not write files sends the content, for the browser to save. */
function openNotebook({ name, content }, model, host) {
  const link = document.createElement("a");
  const beside = model.widget_manager?.context?.path;
  if (content) {
    link.download = name;
    link.href = URL.createObjectURL(new Blob([content], { type: "application/x-ipynb+json" }));
  } else if (beside) {
    link.dataset.commandlinkerCommand = "docmanager:open";
    link.dataset.commandlinkerArgs = JSON.stringify({ path: beside.replace(/[^/]*$/, name) });
  }
  host.append(link); // Outside a trusted output, JupyterLab asks before it follows the link.
  link.click();
  link.remove();
}

function initialize({ model }) {
  if (model.get("view")) return;
  const hosts = document.getElementsByClassName(model.get("kernel_class"));
  const seen = new WeakSet();
  const mounts = new Set();
  const mountNew = () => {
    for (const host of [...hosts].filter((each) => !seen.has(each))) {
      seen.add(host);
      mounts.add(new Mount(host, host.dataset.view, model));
    }
  };
  model.on("msg:custom", (message) => {
    for (const mount of [...mounts].filter((each) => each.view === message.view)) {
      if (mount.host.isConnected) {
        mount.receive(message);
      } else {
        // Replaced, or scrolled far away. Should it return, it is mounted anew.
        if (mount.saved && mount.live.parentNode) mount.live.replaceWith(mount.saved);
        mounts.delete(mount);
        seen.delete(mount.host);
      }
    }
  });
  const observer = new MutationObserver(mountNew);
  observer.observe(document.body, { childList: true, subtree: true });
  mountNew();
  return () => {
    observer.disconnect();
    for (const mount of mounts) mount.rest();
  };
}

function render({ model, el }) {
  el.append(Object.assign(document.createElement("style"), { textContent: model.get("sheet") }));
  const mount = new Mount(el, model.get("view"), model);
  model.on("msg:custom", (message) => mount.receive(message));
}

export default { initialize, render };
