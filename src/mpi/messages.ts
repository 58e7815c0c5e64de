// What the world needs in order to pass messages, to this rank or to others.
import { UsageError } from "../core/errors.ts";
import type { Bytes } from "./bytes.ts";

export interface Content {
  /** Says in words what the bytes are. The receiver takes a message only if it has the same label. */
  readonly label: string;
  readonly data: Bytes;
}

/** A send that has its place in the order of calls. Either method is called, once. */
export interface Sending {
  /** Ends when the memory is free again. */
  run(content: Content): Promise<void>;
  /** Fails the matching receive. */
  refuse(error: Error): void;
}

/** A receive that has its place in the order of calls. Either method is called, once. */
export interface Receiving {
  /** If it rejects, the memory is as it was. */
  run(content: Content): Promise<void>;
  /** Drops the matching message. */
  skip(): void;
}

/** Which of the messages between two ranks is meant. */
export interface Place {
  /** Counts either the sends from one rank to another, or the collective calls. */
  readonly call: number;
  /** 0 for a send. Within a collective call it counts the messages from one rank to another, from 1. */
  readonly step: number;
}

/** How many calls a rank has made in all: sends to one other rank, and collective ones. */
export interface Calls {
  readonly sends: number;
  readonly collectives: number;
}

/** The other ranks of a job. */
export interface Peers {
  readonly rank: number;
  readonly size: number;
  sending(to: number, place: Place): Sending;
  receiving(from: number, place: Place): Receiving;
  /** Tells each rank that no more calls will be made, and shuts down after `ended` and after all of them. */
  leave(callsTo: (rank: number) => Calls, ended: Promise<void>): Promise<void>;
}

export interface Side {
  readonly rank: number;
  readonly label: string;
}

export function mismatchOf(sender: Side, receiver: Side, isCollective: boolean): UsageError {
  if (isCollective) {
    return new UsageError(
      "collective-mismatch",
      `Rank ${sender.rank} called ${sender.label} where rank ${receiver.rank} called ${receiver.label}. ` +
        "Make the same collective calls on all ranks, in the same order.",
    );
  }
  return new UsageError(
    "message-mismatch",
    `Rank ${sender.rank} sent ${sender.label}, but the receive on rank ${receiver.rank} is for ${receiver.label}. ` +
      "Give both views the same element type and size, and call sends and receives in the same order.",
  );
}

export function warnOfUnreceived(count: number, rank: number): void {
  if (count === 0) return;
  console.warn(`warpweft/mpi: rank ${rank} never received ${count} of the messages that were sent to it.`);
}
