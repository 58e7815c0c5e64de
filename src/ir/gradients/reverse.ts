/**
 * Reverse-mode differentiation. It sweeps a list of statements: runs them forward for their values, and then goes
 * back over them and hands each one's adjoint on to its operands.
 *
 *     a = load x[i]; b = sin a; store y[i], b   =>   a = load x[i]; g = load dy[i]; dy[i] = 0; dx[i] += g * cos a
 *
 * Nothing is recorded on the way forward. The reverse of a branch, a block or a loop runs its inside again, after
 * `History` has put back the memory that it reads. An exit takes the adjoints of its block's results, and what follows
 * a statement that may jump away is swept only if it has not.
 *
 * The adjoint of memory is memory of the same shape. Where other threads reach it, atomics change it, and whoever
 * knows the launch may make those plain.
 */
import type { Site } from "../../core/source.ts";
import type { AnyLoop } from "../analysis/sums.ts";
import { type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { containsEffect, Effect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type {
  ArgumentMemory,
  ArrayMemory,
  Atomic,
  Compute,
  If,
  Label,
  Memory,
  Operand,
  Place,
  Program,
  Shuffle,
  Statement,
  Store,
  WarpCombine,
} from "../nodes.ts";
import { isFloat, loadedType, variable } from "../types.ts";
import { bodiesOf, escapesOf, fallsThrough, resultsOf, someStatement } from "../walk.ts";
import { type Carrier, holdsFloats, type Location, locationOf, locationsIn, type Refusal } from "./activity.ts";
import { Adjoints } from "./adjoints.ts";
import { DERIVATIVES, OF_SQUARE } from "./derivatives.ts";
import { History, type LogRoom } from "./history.ts";
import { type Ending, reverseLoop, type Sweeper } from "./loops.ts";
import { portOf, type Rule } from "./ports.ts";
import { type Pruned, prune } from "./prune.ts";
import { Replay } from "./replay.ts";
import { ownedByThreads, type Usage, usageOf } from "./usage.ts";
import { int, placeIn, Writer, zeroOf } from "./writer.ts";

export interface Subject {
  readonly program: Program;
  readonly additions: ReadonlySet<Statement>;
  readonly active: ReadonlySet<Carrier>;
  readonly hasF64: boolean;
  readonly room?: LogRoom;
  adjointOf(view: ArgumentMemory): ArgumentMemory;
  /** The shared arrays by which no turn of the loop can hand anything to another. */
  privateTo(loop: AnyLoop): readonly Memory[];
  refuse(refusal: Refusal): never;
}

const BITS =
  "This works on the bits of a float, which have no derivative. If it is meant as a constant, wrap the float in stopGradient().";
const DISAGREES =
  "a condition came out differently when the gradient ran this again, as it lies within rounding of its threshold. " +
  'Give the kernel math: "exact".';

/** Whether rounding has a say in where control goes. */
const decidesByFloats = (body: readonly Statement[]): boolean =>
  someStatement(body, (one) => one.kind === "compute" && !isFloat(one.result.type) && isFloat(one.operands[0].type));

export class Reversal implements Sweeper {
  readonly out: Writer;
  readonly replay: Replay;
  readonly history: History;
  readonly adjoints: Adjoints;
  readonly definitions: Definitions;
  readonly #subject: Subject;
  readonly #written: ReadonlySet<Location>;
  readonly #seeds = new Map<Label, readonly (Operand | undefined)[]>();
  /** An exit to one of a probe's labels adds 1 to its count, which travels with the adjoints. */
  readonly #probes: { readonly labels: ReadonlySet<Label>; readonly count: Operand }[] = [];

  constructor(subject: Subject, site: Site) {
    const { program, additions, hasF64, room } = subject;
    const { body, blockDim } = program;
    const hasBarriers = containsEffect(body, Effect.meetsBlock);
    const hasWarpSyncs = someStatement(body, (one) => one.kind === "fence" && one.scope === "warp");
    this.#subject = subject;
    this.#written = usageOf(body, additions).written;
    this.definitions = definitionsOf(body);
    this.out = new Writer(site);
    this.history = new History(this.out, { blockDim, hasBarriers, hasWarpSyncs, isOwn: ownedByThreads(program), room });
    this.replay = new Replay(this.out, this.history);
    this.adjoints = new Adjoints(this.out, this.isActive, hasF64);
  }

  /** What has been written, as far as these need it. */
  finish(wanted: readonly Carrier[]): Pruned {
    const pruned = prune(this.out.statements, wanted, this.history.ties);
    for (const [needed, refusal] of this.history.refusals) if (pruned.live.has(needed)) this.#subject.refuse(refusal);
    return pruned;
  }

  readonly isActive = (carrier: Carrier): boolean => this.#subject.active.has(carrier);
  readonly isProbed = (label: Label): boolean => this.#probes.some(({ labels }) => labels.has(label));
  readonly hasWork = (statement: Statement): boolean =>
    this.#isBusy(statement) || (this.#probes.length > 0 && [...escapesOf([statement])].some(this.isProbed));

  seedsAt(label: Label): readonly (Operand | undefined)[] {
    return this.#seeds.get(label) ?? [];
  }

  usageByTurns(loop: AnyLoop): Usage {
    const { additions, privateTo } = this.#subject;
    const own = privateTo(loop).map(
      (memory): Statement => ({ kind: "clear", site: loop.site, memory: memory as ArrayMemory }),
    );
    return usageOf([...own, loop], additions);
  }

  sweep(list: readonly Statement[], ending: Ending = []): void {
    const endCounts = ending.length > 0 && fallsThrough(list);
    const last = endCounts ? list.length : list.findLastIndex(this.hasWork);
    const wayBack: (() => void)[] = [];
    let n = 0;
    for (; n <= last && n < list.length; n++) {
      const statement = list[n];
      if (n < last && escapesOf([statement]).size > 0) {
        this.#around(statement, list.slice(n + 1), ending);
        break;
      }
      const isSpared = n === last && !("result" in statement);
      wayBack.push(this.#pass(statement, isSpared ? undefined : () => this.replay.run([statement])));
    }
    if (endCounts && n === list.length) for (const [value, adjoint] of ending) this.adjoints.add(value, adjoint());
    for (const goBack of wayBack.reverse()) goBack();
  }

  readonly agreeing = (statements: readonly Statement[], haveLeft: Operand, write: () => void): void => {
    if (!decidesByFloats(statements)) {
      write();
      return;
    }
    const { out } = this;
    const count = variable("i32");
    this.#probes.push({ labels: escapesOf(statements), count });
    write();
    this.#probes.pop();
    const leaves = out.compute("ne", this.adjoints.take(count) ?? int(0), 0);
    out.site = statements[0].site;
    out.require(out.compute("eq", leaves, haveLeft), "gradient-unstable", DISAGREES);
  };

  readonly #isBusy = memoised((statement: Statement): boolean => {
    const rule = this.#ruleOf(statement);
    if (rule) return rule.results.flatMap(locationsIn).some(this.isActive);
    if (statement.kind === "barrier" || statement.kind === "fence" || resultsOf(statement).some(this.isActive))
      return true;
    if (statement.kind === "exit") return statement.values.some(this.isActive);
    if (statement.kind === "store" || statement.kind === "atomic") return this.isActive(locationOf(statement.place));
    if ("carried" in statement && statement.carried.some((one) => this.isActive(one.variable))) return true;
    return bodiesOf(statement).some((list) => list.some(this.#isBusy));
  });

  readonly #adjointArray = memoised(
    ({ space, name, element, shape }: ArrayMemory): ArrayMemory => ({
      space,
      name: `d ${name}`,
      element: loadedType(element),
      shape,
    }),
  );

  #adjointPlace(place: Place): Place {
    const { memory } = place;
    const adjoint =
      memory.space === "argument" ? this.#subject.adjointOf(memory) : this.#adjointArray(memory as ArrayMemory);
    return { ...place, memory: adjoint, type: loadedType(place.type) };
  }

  #ruleOf(statement: Statement): Rule | undefined {
    const flag = statement.kind === "if" ? this.definitions.get(statement.condition) : undefined;
    const port = flag?.kind === "load" ? portOf(flag.place.memory) : undefined;
    return port?.role === "flag" ? port.rule : undefined;
  }

  /** Writes the way over a statement, unless there is no `forward`, and gives the function that writes the way back. */
  #pass(statement: Statement, forward: (() => void) | undefined, reverse = () => this.#reverse(statement)): () => void {
    const { out } = this;
    const hasWork = this.hasWork(statement);
    const runsAgain = forward && hasWork && bodiesOf(statement).length > 0;
    const read = runsAgain ? [...usageOf([statement], this.#subject.additions).read] : [];
    const mutable = read.filter((location) => location.memory.space === "local" || this.#written.has(location));
    out.site = statement.site;
    const bookmark = this.history.bookmark(mutable, containsEffect([statement], Effect.meetsBlock));
    forward?.();
    if (statement.kind === "clear" && locationsIn(statement.memory).some(this.isActive)) {
      out.declare(this.#adjointArray(statement.memory));
    }
    return () => {
      out.site = statement.site;
      bookmark.rewind();
      bookmark.close(hasWork ? reverse : undefined);
    };
  }

  /** Sweeps a statement that may jump away, and the rest of its list. */
  #around(statement: Statement, rest: readonly Statement[], ending: Ending): void {
    const { adjoints, replay, out } = this;
    if (statement.kind === "if" && !bodiesOf(statement).every(fallsThrough)) {
      const [first, second] = bodiesOf(statement).map((arm) => (fallsThrough(arm) ? [...arm, ...rest] : arm));
      out.site = statement.site;
      adjoints.branch(
        replay.copyOf(statement.condition),
        () => this.sweep(first, ending),
        () => this.sweep(second, ending),
      );
      return;
    }
    let hasLeft: Operand = int(0);
    const goBack = this.#pass(
      statement,
      () => {
        hasLeft = replay.attempt(statement);
      },
      () => this.agreeing([statement], hasLeft, () => this.#reverse(statement)),
    );
    adjoints.branch(out.compute("not", hasLeft), () => this.sweep(rest, ending));
    goBack();
  }

  #reverse(statement: Statement): void {
    const { adjoints, replay, out } = this;
    const { site } = statement;
    out.site = site;
    if (resultsOf(statement).some((result) => this.isActive(result) && !isFloat(result.type))) {
      this.#subject.refuse({ site, reason: BITS });
    }
    // It runs again from its start, which other threads must not see while they are still past its end.
    if (statement.kind !== "barrier" && containsEffect([statement], Effect.meetsBlock)) out.barrier();
    switch (statement.kind) {
      case "compute":
        this.#compute(statement);
        break;
      case "load": {
        const adjoint = adjoints.take(statement.result);
        if (adjoint) this.#accumulate(this.#placeOf(statement), adjoint);
        break;
      }
      case "store":
        this.#store(statement);
        break;
      case "atomic":
        this.#atomic(statement);
        break;
      case "shuffle":
      case "warpCombine":
        this.#acrossLanes(statement);
        break;
      case "barrier":
        out.barrier();
        break;
      case "fence":
        out.add([{ ...statement }]);
        break;
      case "if": {
        const rule = this.#ruleOf(statement);
        if (rule) this.#follow(rule, statement);
        else {
          const [first, second] = bodiesOf(statement).map((arm) => () => this.sweep(arm));
          adjoints.branch(replay.copyOf(statement.condition), first, second);
        }
        break;
      }
      case "block":
        this.#seeds.set(
          statement.label,
          statement.results.map((result) => adjoints.take(result)),
        );
        this.sweep(statement.body);
        break;
      case "exit":
        for (const [n, seed] of this.seedsAt(statement.label).entries()) adjoints.add(statement.values[n], seed);
        for (const { labels, count } of this.#probes) {
          if (labels.has(statement.label)) adjoints.addAll(new Map([[count, int(1)]]));
        }
        break;
      case "loop":
      case "distribute":
        reverseLoop(this, statement);
    }
  }

  #placeOf({ place }: { readonly place: Place }): Place {
    return this.#adjointPlace({ ...place, indices: place.indices.map(this.replay.copyOf) });
  }

  #accumulate(place: Place, adjoint: Operand): void {
    const { out } = this;
    const term = out.cast("convert", loadedType(place.type), adjoint);
    if (place.memory.space === "local") out.store(place, out.compute("add", out.load(place), term));
    else out.atomic("add", place, term);
  }

  #compute({ operation, operands, result, site }: Compute): void {
    const { adjoints, replay, out } = this;
    const g = adjoints.take(result);
    if (!g) return;
    if (operands.some((operand) => this.isActive(operand) && !isFloat(operand.type)))
      this.#subject.refuse({ site, reason: BITS });
    const [y, a, b] = [result, ...operands].map((operand) => {
      const value = replay.copyOf(operand);
      return isFloat(value.type) ? out.cast("convert", g.type, value) : value;
    });
    const point = { of: out.compute.bind(out), a, b, y, g };
    const parts = operation === "mul" && operands[0] === operands[1] ? OF_SQUARE : DERIVATIVES[operation];
    for (const [n, operand] of operands.entries()) {
      if (this.isActive(operand)) adjoints.add(operand, parts[n]?.(point));
    }
  }

  #store(store: Store): void {
    const { out, adjoints } = this;
    const { site, value } = store;
    if (!holdsFloats(store.place)) this.#subject.refuse({ site, reason: BITS });
    if (portOf(store.place.memory)?.role === "result" && this.isActive(value)) {
      this.#subject.refuse({
        site,
        reason:
          "This function has a derivative of its own, which knows only the numbers among its arguments, but its " +
          "result depends on others too. Pass those as numbers, or in a small array.",
      });
    }
    const place = this.#placeOf(store);
    const zero = zeroOf({ type: loadedType(place.type) });
    if (this.#subject.additions.has(store)) {
      if (this.isActive(value)) adjoints.add(value, out.load(place));
    } else if (place.memory.space === "local") {
      adjoints.add(value, out.load(place));
      out.store(place, zero);
    } else {
      // Several threads may have stored one value there, and only one may take its adjoint.
      adjoints.add(value, out.atomic("exchange", place, zero));
    }
  }

  #atomic(atomic: Atomic): void {
    const { out, adjoints } = this;
    const { site, operation, operands, result } = atomic;
    if (this.isActive(result)) {
      const reason = "What this atomic returns depends on the order of the threads, so it has no derivative.";
      this.#subject.refuse({ site, reason: `${reason} Read the view in a later launch.` });
    }
    if (!holdsFloats(atomic.place)) this.#subject.refuse({ site, reason: BITS });
    if (operation === "load") return;
    if (operation !== "add" && operation !== "sub") {
      const reason = "Of the atomics, only atomicAdd and atomicSub have a derivative. For an extreme, use reduceInto.";
      this.#subject.refuse({ site, reason });
    }
    if (!this.isActive(operands[0])) return;
    const adjoint = out.load(this.#placeOf(atomic));
    adjoints.add(operands[0], operation === "add" ? adjoint : out.compute("neg", adjoint));
  }

  #acrossLanes(statement: Shuffle | WarpCombine): void {
    const { out, adjoints, replay } = this;
    const { site, result, value } = statement;
    const g = adjoints.take(result) ?? zeroOf({ type: adjoints.typeFor(result) });
    const sumWhere = (holds: Operand): Operand => out.acrossWarp("add", out.compute("select", holds, g, zeroOf(g)));
    /** Each lane gets the sum of the adjoints of the lanes that `took` from it. */
    const gather = (took: (source: Operand) => Operand): Operand => {
      const lane = out.position("lane");
      return out.count(int(0), int(this.#subject.program.warpSize), [zeroOf(g)], (source, [own]) => [
        out.compute("select", out.compute("eq", lane, source), sumWhere(took(source)), own),
      ])[0];
    };
    if (statement.kind === "shuffle") {
      const [selector, width] = [statement.selector, statement.width].map(replay.copyOf);
      const origin = variable("i32");
      out.add([{ ...statement, result: origin, value: out.position("lane"), selector, width }]);
      adjoints.add(
        value,
        gather((source) => out.compute("eq", origin, source)),
      );
    } else if (statement.combiner === "add") {
      const isScan = statement.mode === "scan";
      adjoints.add(
        value,
        isScan ? gather((source) => out.compute("le", source, out.position("lane"))) : out.acrossWarp("add", g),
      );
    } else if (statement.mode === "reduce") {
      const wins = out.compute("eq", replay.copyOf(value), replay.copyOf(result));
      const winners = out.cast("convert", g.type, out.acrossWarp("add", out.cast("convert", "i32", wins)));
      adjoints.add(value, out.compute("select", wins, out.compute("div", out.acrossWarp("add", g), winners), 0));
    } else {
      this.#subject.refuse({
        site,
        reason: "Of a warp's scans, only the sum has a derivative. Write this one with shuffles.",
      });
    }
  }

  /** Runs the user's own derivative, which stands in an arm that the forward pass never takes. */
  #follow({ results, gradients }: Rule, { whenTrue }: If): void {
    const { out, adjoints, replay } = this;
    for (const [n, result] of results.entries()) {
      const place = placeIn(result, int(0));
      const isActive = this.isActive(locationOf(place));
      const adjoint = isActive ? out.load(this.#adjointPlace(place)) : zeroOf({ type: loadedType(place.type) });
      out.store(placeIn(gradients[n], int(0)), adjoint);
    }
    const storesTo = (role: string): Store[] =>
      whenTrue.filter((one): one is Store => one.kind === "store" && portOf(one.place.memory)?.role === role);
    const [given, entries] = [storesTo("argument"), storesTo("entry")];
    const markers = new Set<Statement>([...given, ...entries]);
    // One that always throws has no entries.
    if (!fallsThrough(whenTrue)) out.block([], (exit) => replay.run(whenTrue, exit));
    else replay.run(whenTrue.filter((one) => !markers.has(one)));
    for (const [n, { value }] of given.entries()) adjoints.add(value, replay.copyOf(entries[n].value));
    // Narrowing may have put a conversion between an argument and its port.
    for (const statement of whenTrue.toReversed()) if (statement.kind === "compute") this.#compute(statement);
  }
}
