import type { VectorProgram } from "../vector-ir/instructions.ts";
import { ABI_DECLARATIONS, type CKernel, ENTRY_POINT, type InstructionSet } from "./abi.ts";
import { SCALAR_TYPES, SourceFile } from "./source-file.ts";
import { StatementPrinter } from "./statements.ts";

const PREAMBLE = `#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "warpweft needs a 64-bit little-endian processor"
#endif
#define WW_INLINE static inline __attribute__((always_inline))
`;

/** Tuned for Intel's cores, gcc keeps the floats of an inner loop in integer registers, and those of outer ones in theirs. */
const SCALAR_TUNING = "-mtune=generic";

/** The compilers' time grows faster than the size of a function. */
const flagsFor = (lines: number): string[] => (lines > 40_000 ? ["-O0"] : lines > 15_000 ? ["-O1"] : []);

/** A whole C file for the kernel, in the vector extensions that gcc and clang share. */
export function printC(program: VectorProgram, instructions: InstructionSet): CKernel {
  const { layout, body, scratchBytes, reports } = program;
  const file = new SourceFile(instructions, layout);
  const printer = new StatementPrinter(file, body);
  // Without it, clang splits 512-bit vectors in two on processors that are tuned to prefer 256.
  const widthHint =
    "#ifdef __clang__\n#pragma clang attribute push(__attribute__((min_vector_width(512))), apply_to = function)\n#endif";
  const source = [
    `/* ${program.name.replace(/[^\w .-]/g, "_")}: ${layout.width} threads at a time, for ${instructions} vectors */`,
    PREAMBLE,
    SCALAR_TYPES,
    ABI_DECLARATIONS,
    ...(instructions === "avx512" ? [widthHint] : []),
    ...file.declarations,
    `\nvoid ${ENTRY_POINT}(const void *arguments, long long first, long long end, ww_context *context) {`,
    printer.lines.join("\n"),
    // Streaming stores are not ordered with the store that tells the pool that this call has ended.
    ...(printer.hasStreamed && file.isX86 ? ["  __builtin_ia32_sfence();"] : []),
    "}",
    ...(instructions === "avx512" ? ["#ifdef __clang__\n#pragma clang attribute pop\n#endif"] : []),
  ];
  const flags = [...flagsFor(printer.lines.length), ...(file.isX86 && layout.width === 1 ? [SCALAR_TUNING] : [])];
  return { source: `${source.join("\n")}\n`, flags, scratchBytes, reports };
}
