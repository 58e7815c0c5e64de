import { expect, test } from "vitest";
import { constant, variable } from "../../src/ir/types.ts";
import { validateProgram, validateRoutine } from "../../src/ir/validate.ts";
import { sample, site } from "./sample.ts";

const local = { space: "local", name: "own", element: "f32", shape: [1] };

test("a sound program passes", () => {
  expect(() => validateProgram(sample().program)).not.toThrow();
});

test.each([
  ["is used outside its scope", ({ store, sum }) => (store.value = sum)],
  ["is used outside its scope", ({ loop, item }) => (loop.carried[1].initial = item)],
  ["is used outside its scope", ({ loop }) => loop.body.reverse()],
  ["is defined twice", ({ loop, add }) => loop.body.push(add)],
  ["operand 0 is i32, not f32", ({ add, i }) => (add.operands[0] = i)],
  ["it takes no f32", ({ add }) => (add.operation = "xor")],
  ["it takes 1 operands", ({ add }) => (add.operation = "sqrt")],
  ["it cannot take f32 to f32", ({ add, sum }) => Object.assign(add, { operation: "wrap", operands: [sum] })],
  ["0.1 is no f32", ({ store }) => (store.value = { kind: "constant", type: "f32", value: 0.1 })],
  ["next value 1 is i32", ({ loop, i }) => (loop.carried[1].next = i)],
  ["the condition is i32", ({ branch, i }) => (branch.condition = i)],
  ["an exit is not the last", ({ branch }) => branch.whenTrue.push({ kind: "barrier", site })],
  ["no enclosing block", ({ exit }) => (exit.label = { name: "sum" })],
  ["there are 0 values, not 1", ({ exit }) => exit.values.pop()],
  ["may reach its end", ({ block }) => block.body.pop()],
  ["two blocks have this label", ({ program, block }) => program.body.push({ ...block, results: [], body: [] })],
  ["the view is read-only", ({ memory }) => (memory.writable = false)],
  ["the view is no argument", ({ store, memory }) => (store.place.memory = { ...memory })],
  ["has rank 1", ({ store }) => store.place.indices.pop()],
  ["an index is u32", ({ store }) => (store.place.indices[0] = constant("u32", 0))],
  ["no f32 at offset 4", ({ store }) => (store.place.offset = 4)],
  ["no clear stands before", ({ store }) => (store.place.memory = local)],
])("%s", (problem, damage) => {
  const parts = sample();
  damage(parts);
  expect(() => validateProgram(parts.program)).toThrow(problem);
});

test("a routine's results must be in scope at its end", () => {
  const x = variable("f32", "x");
  expect(() => validateRoutine({ parameters: [x], body: [], results: [x] })).not.toThrow();
  expect(() => validateRoutine({ parameters: [], body: [], results: [x] })).toThrow('"x" is used outside its scope');
});
