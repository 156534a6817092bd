// What a function's name, doc comment and types say about it as a skill.

/** @import TS from "typescript" */
/** @import { Schema, Signature } from "../src/wire.js" */
/** @import { Field } from "./schema.mjs" */

import { resolve } from "node:path";
import { isInSdk } from "./project.mjs";
import { members, NotJson, objectSchema, Schemas } from "./schema.mjs";

export class Signatures {
  #ts;
  #checker;
  #schemas;

  /**
   * @param {typeof TS} ts
   * @param {TS.TypeChecker} checker
   */
  constructor(ts, checker) {
    this.#ts = ts;
    this.#checker = checker;
    this.#schemas = new Schemas(ts, checker);
  }

  /** @type {(node: TS.SignatureDeclaration, name: TS.Identifier | undefined) => Signature} */
  of(node, name) {
    const call = this.#checker.getSignatureFromDeclaration(node);
    const description =
      this.#schemas.comment(name && this.#checker.getSymbolAtLocation(name)) ||
      this.#ts.displayPartsToString(call?.getDocumentationComment(this.#checker));
    /** @type {Signature} */
    const signature = { name: name?.text ?? "", description, parameters: [], input: {} };
    /** @type {Field[]} */
    const fields = [];
    for (const parameter of node.parameters.filter((parameter) => parameter.name.getText() !== "this")) {
      try {
        signature.parameters.push(this.#parameter(parameter, fields));
      } catch (error) {
        if (!(error instanceof NotJson)) throw error;
        signature.problem ??= `its parameter \`${parameter.name.getText()}\` is no argument: ${error.message}`;
      }
    }
    return { ...signature, input: objectSchema(fields), output: call && this.#output(call.getReturnType()) };
  }

  /**
   * Adds the arguments that fill a parameter to `fields`.
   * @type {(node: TS.ParameterDeclaration, fields: Field[]) => Signature["parameters"][number]}
   */
  #parameter(node, fields) {
    const ts = this.#ts;
    const type = this.#checker.getTypeAtLocation(node);
    const isUntyped = Boolean(type.flags & ts.TypeFlags.Any);
    if (members(type).some((member) => sdkName(member) === "Task")) return "task";
    if (isUntyped && node.name.getText() === "task") return "task";
    if (node.dotDotDotToken) throw new NotJson("arguments have names, so take an array");
    if (ts.isArrayBindingPattern(node.name)) throw new NotJson("it has no name");
    const schema = this.#schemas.of(type);
    if (ts.isObjectBindingPattern(node.name)) {
      fields.push(...this.#destructured(node.name, schema));
      return "arguments";
    }
    const fallback = this.#literal(node.initializer);
    fields.push({
      name: node.name.text,
      schema: { ...schema, ...fallback },
      description: this.#schemas.comment(this.#checker.getSymbolAtLocation(node.name)),
      isOptional: Boolean(node.initializer ?? node.questionToken) || this.#isMarkedOptional(node, type),
    });
    return { argument: node.name.text };
  }

  /** @type {(node: TS.ParameterDeclaration, type: TS.Type) => boolean} */
  #isMarkedOptional(node, type) {
    return (
      this.#schemas.allowsUndefined(type) ||
      this.#ts.getJSDocParameterTags(node).some((tag) => tag.isBracketed)
    );
  }

  /** @type {(pattern: TS.ObjectBindingPattern, schema: Schema) => Field[]} */
  #destructured(pattern, { properties, required = [] }) {
    const named = pattern.elements.filter((element) => !element.dotDotDotToken);
    const defaults = new Map(
      named.map((item) => [(item.propertyName ?? item.name).getText(), item.initializer]),
    );
    const isTyped = Boolean(properties);
    return [...(properties ? Object.keys(properties) : defaults.keys())].map((name) => ({
      name,
      schema: { ...properties?.[name], ...this.#literal(defaults.get(name)) },
      isOptional: Boolean(defaults.get(name)) || (isTyped && !required.includes(name)),
    }));
  }

  /**
   * The `default` keyword for a default value that is a plain literal.
   * @type {(node: TS.Expression | undefined) => Schema}
   */
  #literal(node) {
    if (node && this.#ts.isStringLiteralLike(node)) return { default: node.text };
    const text = node?.getText() ?? "";
    return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text) ? { default: JSON.parse(text) } : {};
  }

  /**
   * Only a function that always returns data has an output schema.
   * @type {(returned: TS.Type) => Schema | undefined}
   */
  #output(returned) {
    const { TypeFlags } = this.#ts;
    const awaited = this.#checker.getAwaitedType(returned) ?? returned;
    const types = members(awaited).filter((type) => sdkName(type) !== "Stop");
    const isData = (/** @type {TS.Type} */ type) =>
      !(type.flags & (TypeFlags.StringLike | TypeFlags.VoidLike)) &&
      ![type, ...members(type.getNumberIndexType() ?? type)].some((it) =>
        /^(Part|Message|Task)$/.test(sdkName(it)),
      );
    try {
      const schema = types.every(isData) ? this.#schemas.anyOf(types) : {};
      return Object.keys(schema).length > 0 && schema.type !== "string" ? schema : undefined;
    } catch (error) {
      if (error instanceof NotJson) return undefined;
      throw error;
    }
  }
}

/**
 * The type's name, if it is one of the SDK's.
 * @param {TS.Type} type
 */
function sdkName(type) {
  const symbol = type.getSymbol();
  const file = symbol?.declarations?.[0]?.getSourceFile().fileName;
  return symbol && file && isInSdk(resolve(file)) ? symbol.name : "";
}
