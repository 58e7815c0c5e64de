// Cases that hold in a world of any size. Every rank runs each of them, in this order.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { complex128, createView, struct, UsageError } from "warpweft";

const range = (length, item = (index) => index) => Array.from({ length }, (_, index) => item(index));

export function contextOf(world, device) {
  const queue = device.createQueue();
  const { rank, size } = world;
  const read = async (view) => Array.from(await queue.read(view));
  return {
    world,
    device,
    queue,
    rank,
    size,
    left: (rank + size - 1) % size,
    right: (rank + 1) % size,
    holds: async (view, values) => assert.deepEqual(await read(view), values),
    filled(type, shape, values) {
      const buffer = device.alloc(type, shape);
      queue.copy(buffer, values);
      return buffer;
    },
  };
}

/** Enclosed in an envelope, one chunk, and more chunks than are in flight at once. */
const LENGTHS = [3, 5000, 1_700_001];

const counting = (length, start) => {
  const values = new Int32Array(length);
  for (let i = 0; i < length; i++) values[i] = start + i;
  return values;
};

const sameBits = (actual, expected) => assert.ok(Buffer.from(actual.buffer).equals(Buffer.from(expected.buffer)));

const PARTICLE = struct({ id: "u8", at: struct({ x: "f64", y: "f16" }) });

const SAMPLES = [
  ["bool", (n) => n % 2 === 0, (value) => Number(value)],
  ["f16", (n) => n + 0.5],
  ["u64", (n) => 2n ** 63n + BigInt(n)],
  ["i8", (n) => -n - 1],
  [PARTICLE, (n) => ({ id: n, at: { x: n / 3, y: n } })],
];

const ARRAYS = {
  i8: Int8Array,
  u8: Uint8Array,
  u8clamped: Uint8ClampedArray,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f32: Float32Array,
  f64: Float64Array,
};

const OPERATIONS = { add: (a, b) => a + b, min: (a, b) => (b < a ? b : a), max: (a, b) => (b > a ? b : a) };

export const CASES = {
  async "a ring passes messages of each length, though all ranks send first"({
    world,
    device,
    queue,
    rank,
    left,
    right,
  }) {
    for (const length of LENGTHS) {
      const [out, into] = [device.from(counting(length, rank)), device.alloc("i32", length)];
      world.send(queue, out.asReadonly(), right);
      queue.fill(out, -1);
      out.dispose();
      world.receive(queue, into, left);
      sameBits(await queue.read(into), counting(length, left));
    }
  },

  async "an exchange may overlap itself"({ world, device, queue, rank, left, right }) {
    for (const length of LENGTHS) {
      const both = device.from(counting(length, rank));
      world.exchange(queue, both, right, both.reshape([1, length]), left);
      world.exchange(queue, both, left, both, right);
      world.exchange(queue, both.subView(0, length - 1), right, both.subView(1, length - 1), left);
      const expected = counting(length, left - 1);
      expected[0] = rank;
      sameBits(await queue.read(both), expected);
    }
  },

  async "pitched views go in row-major order, and leave their neighbours alone"(context) {
    const { world, device, queue, rank, left, right, filled, holds } = context;
    const grid = filled(
      "f32",
      [2, 3],
      range(6, (i) => 10 * rank + i),
    );
    const padded = device.alloc("f32", [4, 4], { rowAlignment: 64 });
    const host = new Float32Array(6);
    world.exchange(queue, grid.transposed(), right, padded.subView([1, 1], [3, 2]), left);
    world.exchange(queue, grid.select(1, 2), right, createView(host, [2, 3]).select(1, 1), left);
    const [a, b, c, d, e, f] = range(6, (i) => 10 * left + i);
    await holds(padded, [0, 0, 0, 0, 0, a, d, 0, 0, b, e, 0, 0, c, f, 0]);
    assert.deepEqual([...host], [0, c, 0, 0, f, 0]);
  },

  async "every kind of element passes, and so do rank 0 and empty views"(context) {
    const { world, device, queue, rank, left, right, filled, holds } = context;
    for (const [type, value, asRead = (same) => same] of SAMPLES) {
      for (const shape of [[], [3], [2, 0]]) {
        const into = device.alloc(type, shape);
        world.send(
          queue,
          filled(
            type,
            shape,
            range(into.size, (i) => value(rank + i)),
          ),
          right,
        );
        world.receive(queue, into, left);
        await holds(
          into,
          range(into.size, (i) => asRead(value(left + i))),
        );
      }
    }
  },

  async "a rank of null skips its half"({ world, queue, rank, size, filled, holds }) {
    const [out, into] = [filled("i32", 1, [rank]), filled("i32", 1, [-1])];
    world.exchange(queue, out, rank + 1 < size ? rank + 1 : null, into, rank > 0 ? rank - 1 : null);
    world.send(queue, out, null);
    world.receive(queue, into, null);
    await holds(into, [rank - 1]);
  },

  async "calls match in the program's order, whichever queue gets there first"(context) {
    const { world, device, queue, rank, size, left, right, filled, holds } = context;
    const queues = [device.createQueue(), device.createQueue()];
    const [outs, sums] = [0, 1].map(() =>
      range(2, (n) =>
        filled(
          "i32",
          2000,
          range(2000, () => 100 * n + rank),
        ),
      ),
    );
    const intos = range(2, () => device.alloc("i32", 2000));
    await queue.wait();
    queues[rank % 2].enqueue(() => sleep(20));
    for (const [n, one] of queues.entries()) {
      world.exchange(one, outs[n], right, intos[n].reshape([2, 1000]), left);
      world.allReduce(one, sums[n], "max");
    }
    for (const [n, one] of queues.entries()) {
      await one.wait();
      await holds(
        intos[n],
        range(2000, () => 100 * n + left),
      );
      await holds(
        sums[n],
        range(2000, () => 100 * n + size - 1),
      );
    }
  },

  async "a waiting queue holds up neither timers nor other queues"(context) {
    const { world, device, queue, rank, left, right, filled, holds } = context;
    const [waiting, into] = [device.createQueue(), device.alloc("i32", 1)];
    world.receive(waiting, into, left);
    const received = waiting.wait();
    await sleep(20);
    world.send(queue, filled("i32", 1, [rank + 1]), right);
    await received;
    await holds(into, [left + 1]);
  },

  async "a message of another size or type is an error that leaves the view alone"(context) {
    const { world, device, queue, rank, left, right, filled, holds } = context;
    for (const [type, length] of [
      ["i32", 2],
      ["i32", 4],
      ["f32", 3],
      ["i32", 2_000_000],
    ]) {
      const into = filled("i32", 3, [7, 8, 9]);
      world.exchange(queue, device.alloc(type, length), right, into, left);
      await assert.rejects(queue.wait(), {
        name: "UsageError",
        code: "message-mismatch",
        message: new RegExp(`Rank ${left} sent ${length} elements of ${type}.* rank ${rank} is for 3 elements of i32`),
      });
      await holds(into, [7, 8, 9]);
    }
  },

  async "a failed queue fails the ranks that wait for it, and the world goes on"(context) {
    const { world, device, queue, rank, size, filled, holds } = context;
    const [other, one] = [device.createQueue(), filled("i32", 1, [1])];
    const failure = { code: "rank-failed", message: /Rank 0 skipped.*RangeError: no luck/ };
    await queue.wait();
    if (rank === 0) queue.enqueue(() => Promise.reject(new RangeError("no luck")));
    if (rank === 0) world.send(queue, one, size - 1);
    if (rank === size - 1) world.receive(other, device.alloc("i32", 1), 0);
    if (rank === size - 1) world.send(other, device.alloc("u8", 100_000), 0);
    if (rank === 0) world.receive(queue, device.alloc("u8", 100_000), size - 1);
    world.allReduce(queue, one, "add");
    await assert.rejects(queue.wait(), rank === 0 ? RangeError : failure);
    if (rank === size - 1) await assert.rejects(other.wait(), failure);
    world.allReduce(queue, one, "add");
    await holds(one, [size]);
  },

  async "allReduce computes in each type as its typed array would"({ world, device, queue, rank, size }) {
    for (const [type, Class] of Object.entries(ARRAYS)) {
      const number = type.endsWith("64") && type !== "f64" ? (n) => BigInt(n) * 2n ** 54n + 1n : Number;
      const valuesOf = (who) => Class.from([who, 100 + who, -3 * who, 127, -1], number);
      for (const [op, apply] of Object.entries(OPERATIONS)) {
        const view = device.from(valuesOf(rank));
        world.allReduce(queue, view, op);
        assert.deepEqual(
          await queue.read(view),
          range(size, valuesOf).reduce((a, b) => a.map((x, i) => apply(x, b[i]))),
        );
      }
    }
  },

  async "allReduce follows Math.min and Math.max"({ world, queue, rank, size, filled, holds }) {
    const valuesOf = (who) => [
      who === 0 ? NaN : 1,
      who === size - 1 ? NaN : 1,
      who % 2 ? -0 : 0,
      who % 2 ? 0 : -0,
      who,
    ];
    for (const type of ["f16", "f32", "f64"]) {
      for (const [op, apply] of [
        ["add", OPERATIONS.add],
        ["min", Math.min],
        ["max", Math.max],
      ]) {
        const view = filled(type, 5, valuesOf(rank));
        world.allReduce(queue, view, op);
        await holds(
          view,
          range(size, valuesOf).reduce((a, b) => a.map((x, i) => apply(x, b[i]))),
        );
      }
    }
  },

  async "allReduce takes columns, complex sums and votes"({ world, queue, rank, size, filled, holds }) {
    const [grid, z] = [filled("i32", [2, 2], [1, 2, 3, 4]), filled(complex128, [], [{ re: 1, im: -2 }])];
    const any = filled("bool", 2, [rank === size - 1, false]);
    world.allReduce(queue, grid.select(1, 1), "add");
    world.allReduce(queue, z, "add");
    world.allReduce(queue, any, "max");
    await holds(grid, [1, 2 * size, 3, 4 * size]);
    await holds(z, [{ re: size, im: -2 * size }]);
    await holds(any, [1, 0]);
  },

  async "sums have the same bits on all ranks, and at any length"({ world, device, queue, rank, size }) {
    const valueOf = (who, i) => Math.fround(Math.sin(who + (i % 101)) * 10 ** (who % 3));
    const long = device.from(Float32Array.from({ length: 30_011 }, (_, i) => valueOf(rank, i)));
    const short = device.from(Float32Array.from({ length: 101 }, (_, i) => valueOf(rank, i)));
    world.allReduce(queue, long, "add");
    world.allReduce(queue, short, "add");
    const sums = await queue.read(short);
    for (const [i, sum] of sums.entries()) {
      assert.ok(Math.abs(sum - range(size, (who) => valueOf(who, i)).reduce(OPERATIONS.add)) < 1e-4);
    }
    world.broadcast(queue, short, size - 1);
    sameBits(await queue.read(short), sums);
    sameBits(
      await queue.read(long),
      new Float32Array(long.size).map((_, i) => sums[i % 101]),
    );
  },

  async "broadcast starts from any root"({ world, device, queue, rank, size }) {
    for (const root of range(size)) {
      for (const length of LENGTHS.slice(0, 2)) {
        const view = device.from(counting(length, 1000 * rank));
        world.broadcast(queue, rank === root ? view.asReadonly() : view, root);
        sameBits(await queue.read(view), counting(length, 1000 * root));
      }
    }
  },

  async "gather stacks, joins and flattens"({ world, device, queue, rank, size, filled, holds }) {
    const root = size - 1;
    const gathered = async (out, view, values) => {
      world.gather(queue, rank === root ? out : null, view, root);
      if (rank === root) await holds(out, values);
    };
    const pair = filled("i32", 2, [2 * rank, 2 * rank + 1]);
    await gathered(device.alloc("i32", [size, 2]), pair, range(2 * size));
    await gathered(device.alloc("i32", [2, size]).transposed(), pair, range(2 * size));
    await gathered(device.alloc("i32", 2 * size), pair.reshape([1, 2]), range(2 * size));
    await gathered(
      device.alloc("i32", size),
      pair.select(0, 0),
      range(size, (who) => 2 * who),
    );
    for (const rows of [2, 7]) {
      const { offset, shape } = world.split([rows, 600]);
      const whole = device.alloc("i32", [rows, 600]);
      queue.copy(whole.subView(offset, shape), counting(shape[0] * 600, offset[0] * 600));
      await gathered(whole, whole.subView(offset, shape), range(rows * 600));
    }
  },

  async "gather refuses a target that the parts do not fill"({ world, device, queue, rank, size }) {
    const gather = async () => {
      world.gather(queue, device.alloc("i32", 2000 * size + 1), device.alloc("i32", 2000), 0);
      await queue.wait();
    };
    if (rank === 0) await assert.rejects(gather, { code: "shape-mismatch", message: /\[2000\]/ });
    else await gather();
  },

  async "a barrier holds every queue until the last has come"({ world, queue, rank, size, filled }) {
    const times = filled("f64", 2, [0, 0]);
    let arrived = 0;
    if (rank === size - 1) queue.enqueue(() => sleep(30).then(() => (arrived = Date.now())));
    world.barrier(queue);
    await queue.wait();
    queue.copy(times, [-arrived, Date.now()]);
    world.allReduce(queue, times, "min");
    const [lastArrival, firstLeaving] = await queue.read(times);
    assert.ok(-lastArrival > 0 && firstLeaving >= -lastArrival);
  },

  async "wrong arguments are thrown at the call, and take no place in the order"(context) {
    const { world, device, queue, rank, size, left, right, filled, holds } = context;
    const [view, disposed] = [filled("i32", 1, [rank]), device.alloc("i32", 1)];
    disposed.dispose();
    for (const [code, call] of [
      ["not-a-queue", () => world.send(view, 0)],
      ["not-a-view", () => world.send(queue, [1], right)],
      ["bad-value", () => world.send(queue, view, size)],
      ["bad-value", () => world.receive(queue, view, undefined)],
      ["bad-value", () => world.exchange(queue, view, right, view, -1)],
      ["bad-value", () => world.broadcast(queue, view, null)],
      ["read-only", () => world.exchange(queue, view, right, view.asReadonly(), left)],
      ["read-only", () => world.allReduce(queue, view.asReadonly(), "add")],
      ["disposed", () => world.exchange(queue, view, right, disposed, left)],
      ["disposed", () => world.allReduce(queue, disposed, "add")],
      ["bad-option", () => world.allReduce(queue, view, "sum")],
      ["type-mismatch", () => world.allReduce(queue, device.alloc(PARTICLE, 1), "add")],
      ["type-mismatch", () => world.allReduce(queue, device.alloc("bool", 1), "add")],
      ["type-mismatch", () => world.gather(queue, device.alloc("f32", size), view, rank)],
      ["shape-mismatch", () => world.gather(queue, device.alloc("i32", [size + 1, 1]), view, rank)],
      [
        "shape-mismatch",
        () => world.gather(queue, device.alloc("i32", [2, 3 * size]), device.alloc("i32", [3, 2]), rank),
      ],
    ]) {
      assert.throws(call, (error) => error instanceof UsageError && error.code === code, String(call));
    }
    world.exchange(queue, view, right, view, left);
    await holds(view, [left]);
  },
};

/** These need two ranks at least. */
export const CASES_OF_SEVERAL = {
  async "collective calls that differ fail on every rank"({ world, device, queue, rank, size, filled, holds }) {
    const isOdd = rank === size - 1;
    const view = filled("i32", 2, [1, 2]);
    for (const [call, words] of [
      [() => (isOdd ? world.barrier(queue) : world.allReduce(queue, view, "add")), /barrier/],
      [() => world.allReduce(queue, view, isOdd ? "min" : "add"), /"min"/],
      [() => world.allReduce(queue, isOdd ? device.alloc("i32", 99_999) : view, "add"), /99999/],
      [() => world.broadcast(queue, view, isOdd ? 1 : 0), /from rank 1/],
      [() => world.gather(queue, device.alloc("i32", 2 * size), isOdd ? device.alloc("u32", 2) : view, 0), /u32/],
    ]) {
      call();
      await assert.rejects(queue.wait(), { name: "UsageError", code: "collective-mismatch", message: words });
      await holds(view, [1, 2]);
    }
  },

  async "a long send does not keep its rank from a barrier"({ world, device, queue, rank }) {
    const view = device.from(counting(100_000, rank));
    if (rank === 0) world.send(queue, view, 1);
    world.barrier(queue);
    if (rank === 1) world.receive(queue, view, 0);
    if (rank <= 1) sameBits(await queue.read(view), counting(100_000, 0));
  },

  async "many messages wait for their receives"({ world, device, queue, rank }) {
    const all = device.from(counting(500, 1000 * rank));
    for (const i of range(500)) {
      if (rank === 0) world.send(queue, all.select(0, i), 1);
      if (rank === 1) world.receive(queue, all.select(0, i), 0);
    }
    if (rank <= 1) sameBits(await queue.read(all), counting(500, 0));
  },

  async "types that differ only far into a long name are told apart"({ world, device, queue, rank, left, right }) {
    const typeOf = (last) => struct({ ...Object.fromEntries(range(400, (i) => [`größe${i}`, "u8"])), [last]: "u8" });
    world.exchange(queue, device.alloc(typeOf("a"), 1), right, device.alloc(typeOf(rank ? "a" : "b"), 1), left);
    if (rank === 0) await assert.rejects(queue.wait(), { code: "message-mismatch" });
  },
};
