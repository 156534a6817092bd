// Types and comments are gone by the time code runs. So this writes the signature of each function that could
// become a skill or a tool into the source, as the function's `__skep` property. It adds no lines.

/** @import TS from "typescript" */
/** @typedef {{ at: number, text: string }} Insertion */

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SDK } from "./project.mjs";
import { Signatures } from "./signature.mjs";

export class Annotator {
  #ts;
  /** @type {TS.Program | undefined} */
  #program;

  /** @param {typeof TS} ts */
  constructor(ts) {
    this.#ts = ts;
  }

  /**
   * The file's source, annotated.
   * @param {string} path
   */
  annotate(path) {
    if (!this.#program?.getSourceFile(path)) this.#program = this.#load(path);
    const program = this.#program;
    const file = program.getSourceFile(path);
    // The bundler explains a syntax error better in the source as it was written.
    if (!file || program.getSyntacticDiagnostics(file).length > 0) return readFileSync(path, "utf8");
    const insertions = findInsertions(this.#ts, file, new Signatures(this.#ts, program.getTypeChecker()));
    let source = file.text;
    for (const { at, text } of insertions.sort((a, b) => a.at - b.at).reverse()) {
      source = source.slice(0, at) + text + source.slice(at);
    }
    return source;
  }

  /** @param {string} path */
  #load(path) {
    const ts = this.#ts;
    const config = ts.findConfigFile(dirname(path), ts.sys.fileExists);
    const host = { ...ts.sys, readDirectory: () => [], onUnRecoverableConfigFileDiagnostic() {} };
    const own = config ? ts.getParsedCommandLineOfConfigFile(config, {}, host)?.options : undefined;
    return ts.createProgram([path], {
      ...own,
      allowJs: true,
      checkJs: true,
      strict: true,
      noEmit: true,
      // Unions keep the order in which they were written.
      stableTypeOrdering: false,
      // The DOM's and Node's types take seconds to read, and JSON can carry none of them.
      lib: ["lib.es2023.d.ts"],
      types: [],
      target: ts.ScriptTarget.ESNext,
      module: ts.ModuleKind.Preserve,
      moduleResolution: ts.ModuleResolutionKind.Bundler,
      paths: { ...own?.paths, skep: [join(SDK, "types/index.d.ts")] },
    });
  }
}

/** @type {(ts: typeof TS, file: TS.SourceFile, signatures: Signatures) => Insertion[]} */
function findInsertions(ts, file, signatures) {
  const nodes = descendants(file);
  const passed = new Set(nodes.filter((node) => isPassed(ts, node)).map((node) => node.getText()));
  /** @type {(declaration: TS.Declaration, name: TS.Identifier) => boolean} */
  const escapes = (declaration, name) =>
    passed.has(name.text) || Boolean(ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Export);
  /** @type {(node: TS.SignatureDeclaration, name: TS.Identifier | undefined) => string} */
  const quoted = (node, name) => JSON.stringify(JSON.stringify(signatures.of(node, name)));

  return nodes.flatMap((node) => {
    const { parent } = node;
    if (ts.isFunctionDeclaration(node) && node.name && node.body && escapes(node, node.name)) {
      // A declaration is hoisted, so its signature must be too.
      const siblings = ts.isSourceFile(parent) || ts.isBlock(parent) ? [...parent.statements] : [];
      const first = siblings.find(
        (it) => !(ts.isExpressionStatement(it) && ts.isStringLiteral(it.expression)),
      );
      return first
        ? { at: first.getStart(), text: `;${node.name.text}.__skep = ${quoted(node, node.name)};` }
        : [];
    }
    if (ts.isArrowFunction(node) || ts.isFunctionExpression(node)) {
      if (ts.isVariableDeclaration(parent) && ts.isIdentifier(parent.name) && escapes(parent, parent.name)) {
        const statement = parent.parent.parent;
        const text = `;${parent.name.text}.__skep = ${quoted(node, parent.name)};`;
        return ts.isVariableStatement(statement) ? { at: statement.end, text } : [];
      }
      const isInSdkCall =
        ts.isCallExpression(parent) && /\b(skill|resource|prompt)$/.test(parent.expression.getText());
      if (isInSdkCall || ts.isArrayLiteralExpression(parent)) {
        const signature = quoted(node, ts.isFunctionExpression(node) ? node.name : undefined);
        return [
          { at: node.getStart(), text: "Object.assign(" },
          { at: node.end, text: `, { __skep: ${signature} })` },
        ];
      }
    }
    if (ts.isThrowStatement(node)) {
      const thrown = node.expression;
      if (
        ts.isLiteralExpression(thrown) ||
        ts.isTemplateExpression(thrown) ||
        ts.isObjectLiteralExpression(thrown)
      ) {
        return { at: thrown.getStart(), text: " globalThis.__skepThrow = new Error(), " };
      }
    }
    return [];
  });
}

/**
 * Whether a node is a name that is used as a value, and not just declared or called.
 * @type {(ts: typeof TS, node: TS.Node) => boolean}
 */
function isPassed(ts, node) {
  const { parent } = node;
  if (!ts.isIdentifier(node)) return false;
  if (ts.isFunctionDeclaration(parent) || ts.isVariableDeclaration(parent)) return parent.name !== node;
  return !(ts.isCallExpression(parent) && parent.expression === node);
}

/** @type {(node: TS.Node, found?: TS.Node[]) => TS.Node[]} */
function descendants(node, found = []) {
  node.forEachChild((child) => {
    found.push(child);
    descendants(child, found);
  });
  return found;
}
