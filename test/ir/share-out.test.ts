import { expect, test } from "vitest";
import { emit, kernel, readonlyView, struct, view } from "warpweft";
import { sum } from "../../src/ir/analysis/affine.ts";
import {
  all,
  any,
  atMost,
  between,
  DOUBT,
  equal,
  fixed,
  linear,
  solve,
  TRUE,
} from "../../src/ir/analysis/constraints.ts";
import { shareOut } from "../../src/ir/passes/share-out.ts";
import { validateProgram } from "../../src/ir/validate.ts";
import { compileKernel } from "../../src/language/compile.ts";
import { LOOP_CASES, SIZE, WIDTH } from "../support/loop-cases.ts";

function sharingOf(signature, body, length = SIZE, options = {}) {
  const program = compileKernel(kernel(signature, body, options), {
    blockDim: [256, 1, 1],
    warpSize: 16,
    constants: [],
  });
  const isFirst = (extent) => program.views[0].extents.includes(extent);
  const argument = (operand) => (program.scalars.includes(operand) ? WIDTH : isFirst(operand) ? length : SIZE);
  const sharing = shareOut(program, { overlaps: [], hasAtomic64: true, isSingle: false, argument });
  validateProgram(sharing.program);
  return {
    source: program,
    ...sharing,
    way: sharing.isInOrder ? "inOrder" : sharing.costs.length > 0 ? "atomic" : "free",
  };
}

for (const [way, cases] of Object.entries(LOOP_CASES)) {
  test.each(Object.entries(cases))(`${way}: %s`, (_, body) => {
    expect(sharingOf([view("i32"), readonlyView("i32"), "i32"], body).way).toBe(way);
  });
}

test("the cells of one colour are relaxed in parallel, by a flat index of an even width", () => {
  const relax = (colour) =>
    sharingOf([view("f32"), "i32"], (acc, u, w) => {
      for (const i of acc.elements(w, u.length - w)) {
        const [y, x] = [Math.floor(i / w), i % w];
        if (x > 0 && x < w - 1 && colour(y, x) % 2 === 1) u[i] = (u[i - 1] + u[i + 1] + u[i - w] + u[i + w]) / 4;
      }
    }).way;
  expect([relax((y, x) => y + x), relax((_, x) => x)]).toEqual(["free", "inOrder"]);
});

test("records that a list visits are rewritten in parallel only if the list may be a permutation of them", () => {
  const ofStructs = (length, keyOf = (key) => key) =>
    sharingOf(
      [view(struct({ x: "f32", v: "f32" })), readonlyView("i32")],
      (acc, ps, order) => {
        for (const i of acc.elements(order.length)) {
          const { x, v } = ps[keyOf(order[i])];
          ps[keyOf(order[i])] = { x: x / 2 + v, v: Math.sin(v) };
        }
      },
      length,
    ).way;
  expect([SIZE, SIZE - 1, SIZE + 1].map((length) => ofStructs(length))).toEqual(["free", "inOrder", "inOrder"]);
  expect(ofStructs(SIZE, (key) => key & 15)).toBe("inOrder");

  const ofPairs = (length) =>
    sharingOf(
      [view("f32"), readonlyView("i32")],
      (acc, flat, order) => {
        for (const i of acc.elements(order.length)) {
          for (const c of [0, 1]) flat[2 * order[i] + c] = Math.sin(flat[2 * order[i] + c]);
        }
      },
      length,
    ).way;
  expect([2 * SIZE, SIZE].map(ofPairs)).toEqual(["free", "inOrder"]);
});

test("rows, sub-views and an index beside others are a turn's own, and leave the program as it is", () => {
  const { source, program } = sharingOf(
    [view("i32", 2), view("i32"), readonlyView("i32"), "i32"],
    (acc, m, flat, x, w) => {
      for (const i of acc.elements(x.length)) {
        m[x[i]][i]++;
        const row = flat.subView(i * w, w);
        row[x[i]] += 2;
      }
    },
  );
  expect(program).toBe(source);
});

test.each(["i8", "u8clamped", "u16", "f16", "bf16", "f32", "u32"])("a keyed update of %s is atomic", (type) => {
  const { way } = sharingOf([view(type), readonlyView("u8")], (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i]] += x[i];
  });
  expect(way).toBe("atomic");
});

test("a test picks an extreme in parallel only if storing keeps the order of its terms", () => {
  const wayOf = (type, from, options?) =>
    sharingOf(
      [view(type), readonlyView(from)],
      (acc, out, x) => {
        for (const i of acc.elements(x.length)) if (x[i] > out[0]) out[0] = x[i];
      },
      SIZE,
      options,
    ).way;
  const parallel = [
    wayOf("f32", "f32"),
    wayOf("f64", "f32"),
    wayOf("f32", "f64"),
    wayOf("f64", "i32"),
    wayOf("u16", "u8"),
  ];
  expect(new Set(parallel)).toEqual(new Set(["atomic"]));
  const inOrder = [
    wayOf("u8", "i32"),
    wayOf("i32", "u32"),
    wayOf("i32", "f64"),
    wayOf("f32", "f32", { math: "exact" }),
  ];
  expect(new Set(inOrder)).toEqual(new Set(["inOrder"]));
});

test("flags, clamps and relaxations by key stay parallel", () => {
  const signature = [view("i32"), view("i32"), readonlyView("i32"), "i32"];
  const bodies = [
    (acc, seen, changed, x) => {
      for (const i of acc.elements(x.length)) if (seen[x[i]] === 0) seen[x[i]] = changed[0] = 1;
    },
    (acc, v, _, starts, most) => {
      for (const i of acc.elements(starts.length - 1))
        for (let k = starts[i]; k < starts[i + 1]; k++) if (v[k] > most) v[k] = most;
    },
    (acc, cost, changed, to) => {
      for (const i of acc.elements(to.length)) {
        if (cost[i] + 1 < cost[to[i]]) {
          cost[to[i]] = cost[i] + 1;
          changed[0] = 1;
        }
      }
    },
  ];
  expect(bodies.map((body) => sharingOf(signature, body).way)).toEqual(["free", "free", "free"]);
});

test("emit shows the atomic that a launch would have", async () => {
  const signature = [view("i32"), readonlyView("i32"), "i32"];
  expect(await emit(kernel(signature, LOOP_CASES.atomic["counting by key"]), "cuda")).toContain("atomicAdd");
  expect(await emit(kernel(signature, LOOP_CASES.free["a row in an inner loop"]), "cuda")).not.toContain("atomicAdd");
});

test("the solver never denies a solution, and invents none in a small system", () => {
  let state = 1;
  const pick = (most: number) => {
    state = (state * 48271) % 2147483647;
    return (state % (2 * most + 1)) - most;
  };
  const unknowns = [0, 1, 2].map((id) => linear({ id, facts: TRUE }));
  const points = Array.from({ length: 9 ** 3 }, (_, n) => [n % 9, Math.floor(n / 9) % 9, Math.floor(n / 81)]);
  let [impossible, invented] = [0, 0];
  for (let trial = 0; trial < 400; trial++) {
    const rows = [0, 1, 2, 3].map(() => [pick(6), pick(6), pick(6), pick(20)]);
    const [a, b, c, d] = rows.map((row) => unknowns.reduce((form, one, n) => sum(form, one, row[n]), fixed(row[3])));
    const formula = all(
      ...unknowns.map((one) => between(0, one, 8)),
      equal(a, 0),
      atMost(0, b),
      any(equal(c, 0), atMost(0, d)),
    );
    const exists = points.some(([x, y, z]) => {
      const [p, q, r, s] = rows.map((row) => row[0] * x + row[1] * y + row[2] * z + row[3]);
      return p === 0 && q >= 0 && (r === 0 || s >= 0);
    });
    if (exists) expect([solve(formula), solve(all(formula, DOUBT))]).toEqual(["surely", "perhaps"]);
    else [impossible, invented] = [impossible + 1, invented + Number(solve(formula) !== "never")];
  }
  expect(impossible).toBeGreaterThan(100);
  expect(invented).toBe(0);
});
