// What a pack's script can use. Runs once for each engine, and then freezes everything that a
// script can reach, so that no check can leave anything behind for the next.
(function (host) {
  "use strict";

  const UNKNOWN = Object.freeze({});
  let check;

  // The prototype of all data. Without it a misspelt field would read as undefined and pass.
  const strict = new Proxy(Object.freeze({}), {
    get(target, name, receiver) {
      if (typeof name === "symbol" || name in target || name === "toJSON") return target[name];
      if (receiver === check.args && host.declares(name)) return undefined;
      const owner = receiver === check.args ? "the arguments" : receiver === check.context ? "the context" : "a record";
      throw new TypeError(host.noField(owner, name, Object.keys(receiver)));
    },
  });

  function lookUp(kind, key, staleWillDo, optional) {
    if (key.some((part) => part === null || part === undefined)) return null;
    return host.locate(kind, key.map(String), staleWillDo, optional, check.records, strict);
  }

  // Results are large and seldom read, so each field is handed over when it is first asked for.
  class Call {
    #position;
    #fields = {};

    constructor(position) {
      this.#position = position;
    }

    static {
      for (const name of ["tool", "args", "result", "ok", "failed", "index"]) {
        const get = function () {
          return (this.#fields[name] ??= host.callField(this.#position, name, strict));
        };
        Object.defineProperty(this.prototype, name, { get });
      }
      Object.setPrototypeOf(this.prototype, strict);
    }

    toJSON() {
      const { tool, args, result, ok, failed, index } = this;
      return { tool, args, result, ok, failed, index };
    }
  }

  function unknown() {
    throw UNKNOWN;
  }

  function cents(amount) {
    const number = typeof amount === "string" && /^-?\d+(\.\d+)?$/.test(amount.trim()) ? Number(amount) : amount;
    if (!Number.isFinite(number)) throw new TypeError(`${JSON.stringify(amount)} is not an amount of money`);
    return Math.round(number * 100);
  }

  function fromNow(time) {
    const hours = host.hoursSince(time);
    const span = Math.abs(hours);
    const [size, unit] = span < 1 ? [span * 60, "minute"] : span < 48 ? [span, "hour"] : [span / 24, "day"];
    const amount = `${Math.round(size)} ${unit}${Math.round(size) === 1 ? "" : "s"}`;
    return hours < 0 ? `in ${amount}` : `${amount} ago`;
  }

  Object.assign(globalThis, {
    record: (kind, ...key) => lookUp(kind, key, false, false) ?? unknown(),
    lastKnown: (kind, ...key) => lookUp(kind, key, true, false) ?? unknown(),
    find: (kind, ...key) => lookUp(kind, key, false, true),
    allKnown: (kind) => host.allKnown(kind, check.records, strict),
    calls: (...tools) => host.calls(tools).map((position) => (check.calls[position] ??= new Call(position))),
    dialogue: () => [...(check.dialogue ??= host.dialogue(strict))],
    fail: (message) => ({ violation: String(message) }),
    hoursSince: host.hoursSince,
    daysSince: host.daysSince,
    fromNow,
    cents,
    isWholeCents: (amount) => typeof amount === "number" && /^-?\d+(\.\d\d?)?$/.test(String(amount)),
    money: (amountInCents) => (amountInCents / 100).toFixed(2),
  });
  Object.defineProperties(globalThis, {
    context: { get: () => (check.context ??= host.context(strict)) },
    tool: { get: host.tool },
  });

  delete Math.random;
  delete Error.stackTraceLimit;
  delete Error.prepareStackTrace;
  delete globalThis.Promise;
  delete globalThis.queueMicrotask;

  const unnamed = [
    Call,
    [].values(),
    ""[Symbol.iterator](),
    "".matchAll(/x/g),
    new Map().keys(),
    new Set().keys(),
    [].values().map(String),
    Iterator.from({ next() {} }),
    Iterator.concat?.(),
    function* () {},
    async function* () {},
    async function () {},
    (async function () {})(),
  ];
  const reachable = new Set([globalThis, ...unnamed.filter(Boolean)]);
  for (const object of reachable) {
    const properties = Reflect.ownKeys(object).map((name) => Object.getOwnPropertyDescriptor(object, name));
    const linked = [Object.getPrototypeOf(object), ...properties.flatMap(({ value, get, set }) => [value, get, set])];
    linked.filter((value) => Object(value) === value).forEach((value) => reachable.add(value));
    Object.freeze(object);
  }

  return {
    // The script's top level runs anew for each check, so its variables start afresh.
    begin(script) {
      check = { args: host.arguments(strict), records: [], calls: [] };
      check.functions = script();
      return check.functions;
    },
    evaluate(index) {
      try {
        const run = check.functions[index];
        return run(check.args);
      } catch (thrown) {
        if (thrown === UNKNOWN) return null;
        throw thrown;
      }
    },
  };
});
