import fc from "fast-check";

/** Every index of a shape, in row-major order. */
export const indicesOf = (shape: readonly number[]): number[][] =>
  shape.reduce<number[][]>(
    (heads, extent) => heads.flatMap((head) => Array.from({ length: extent }, (_, index) => [...head, index])),
    [[]],
  );

/** Where each element lies, counted in elements. */
export const placesOf = (shape, { start, steps }) =>
  indicesOf(shape).map((index) => index.reduce((place, entry, axis) => place + entry * steps[axis], start));

/** Ways to lay out a shape with no element twice: the dimensions in any order, with gaps or without. */
export const layoutsOf = (shape: readonly number[]) =>
  fc
    .record({
      start: fc.nat(20),
      order: fc.shuffledSubarray([...shape.keys()], { minLength: shape.length }),
      gaps: fc.array(fc.constantFrom(0, 0, 1, 2), { minLength: shape.length, maxLength: shape.length }),
    })
    .map(({ start, order, gaps }) => {
      const steps: number[] = [];
      let step = 1;
      for (const axis of order) {
        steps[axis] = step + gaps[axis];
        step = steps[axis] * shape[axis];
      }
      return { start, steps };
    });

export const smallShapes = fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 4 });
