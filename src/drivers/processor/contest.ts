/**
 * Which of a kernel's two versions each launch gets. Now and then one is timed, to learn how long the kernel has run.
 * Once that is worth a trial, the versions take turns for some rounds, and the rival leads if it wins them all.
 */

/** A timed launch costs some microseconds more, so there is one in this much run time. */
const SAMPLE_MILLISECONDS = 10;
const MOST_UNTIMED = 1024;
/** A shorter launch tells more of waking threads than of its code. */
const LEAST_MILLISECONDS = 0.1;
/** Building the rival takes about as long, on another core. */
const FIRST_TRIAL_MILLISECONDS = 500;
/** The data may change, so there are more trials: each after so many times the run time, or that of one launch. */
const PATIENCE = 16;
/** The same for a trial that a fault or an abort has spoiled. */
const RETRY = 2;
const ROUND_MILLISECONDS = 20;
/** A round ends early once the rival has taken so many times what its launches should. */
const HOPELESS = 3;
/** For each round, the most that the rival may take of the leader's time. In the first it is still cold. */
const BARS = [1.5, 0.95, 0.95, 0.95];

export interface Turn<Code> {
  readonly code: Code;
  /** Is told the launch's time, or nothing if it did not run to its end. */
  ended(milliseconds: number | undefined): void;
}

export interface Referee<Code> {
  /** It is asked once at most. */
  buildRival(): Promise<Code>;
  declare(winner: Code): void;
}

interface Round {
  readonly number: number;
  /** Of each version. */
  readonly launches: number;
  started: number;
  /** The milliseconds that the rival may still take, before it has lost without more launches. */
  allowance: number;
  /** For each element, of the leader's launches and of the rival's. */
  readonly times: readonly [number[], number[]];
}

const medianOf = (times: number[]): number => times.sort((a, b) => a - b)[times.length >> 1];

/** The sequence of Thue and Morse, which is fair to work that grows, shrinks or alternates. */
const sideOf = (turn: number): number => (turn === 0 ? 0 : (turn & 1) ^ sideOf(turn >> 1));

export class Contest<Code> {
  leader: Code;
  #rival: Code | undefined;
  readonly #referee: Referee<Code>;
  #round: Round | undefined;
  #turns = 0;
  /** In milliseconds: an estimate of all the launches, what they must reach for a trial, and the last one timed. */
  #used = 0;
  #due: number;
  #last = 0;
  /** Of a launch, when the trial was due. */
  #usual = 0;
  /** The launches that `used` lacks, and how many of them there must be for the next to be timed. */
  #uncounted = 0;
  #stride = 0;

  /** A leader that `hasWon` in an earlier process is left in peace for longer. */
  constructor(leader: Code, referee: Referee<Code>, hasWon = false) {
    this.leader = leader;
    this.#referee = referee;
    this.#due = FIRST_TRIAL_MILLISECONDS * (hasWon ? PATIENCE : 1);
  }

  /** For a launch over so many elements. Without a turn it is the leader's, and is not timed. */
  next(elements: number): Turn<Code> | undefined {
    const round = this.#round;
    if (round) return round.started < 2 * round.launches ? this.#turnIn(round, elements) : undefined;
    if (++this.#uncounted < this.#stride) return undefined;
    this.#stride = Number.POSITIVE_INFINITY;
    return { code: this.leader, ended: (milliseconds = 0) => this.#count(milliseconds) };
  }

  #count(milliseconds: number): void {
    // The lesser of two, as one may have been cold or kept from its core.
    const usual = Math.min(milliseconds, this.#last);
    if (usual >= LEAST_MILLISECONDS) this.#used += usual * this.#uncounted;
    [this.#last, this.#uncounted] = [milliseconds, 0];
    this.#stride = milliseconds && Math.min(SAMPLE_MILLISECONDS / milliseconds, MOST_UNTIMED);
    if (usual < LEAST_MILLISECONDS || this.#used < Math.max(this.#due, PATIENCE * usual)) return;
    [this.#due, this.#usual] = [Number.POSITIVE_INFINITY, usual];
    const begin = (rival: Code): void => {
      this.#rival = rival;
      this.#begin(0);
    };
    if (this.#rival) begin(this.#rival);
    // Without a rival the kernel runs as it did, so there is nothing to report.
    else this.#referee.buildRival().then(begin, () => {});
  }

  #begin(number: number): void {
    // A round that has ended early may have left half a pair.
    this.#turns += this.#turns & 1;
    const launches = Math.ceil(ROUND_MILLISECONDS / this.#usual);
    this.#round = { number, launches, started: 0, allowance: HOPELESS * launches * this.#usual, times: [[], []] };
  }

  #turnIn(round: Round, elements: number): Turn<Code> {
    const side = sideOf(this.#turns++);
    round.started++;
    const ended = (milliseconds: number | undefined): void => {
      if (round !== this.#round) return;
      if (milliseconds === undefined) {
        this.#end(RETRY);
        return;
      }
      round.times[side].push(milliseconds / elements);
      round.allowance -= side * milliseconds;
      if (round.allowance < 0 || round.times.every(({ length }) => length === round.launches)) this.#judge(round);
    };
    return { code: side === 0 ? this.leader : this.#rival!, ended };
  }

  #judge({ number, times: [leaders, rivals] }: Round): void {
    const isAhead = medianOf(rivals) < BARS[number] * medianOf(leaders);
    if (isAhead && number + 1 < BARS.length) {
      this.#begin(number + 1);
      return;
    }
    if (isAhead) [this.leader, this.#rival] = [this.#rival!, this.leader];
    this.#end(PATIENCE);
    this.#referee.declare(this.leader);
  }

  #end(patience: number): void {
    [this.#round, this.#turns, this.#due] = [undefined, 0, patience * this.#used];
  }
}
