// JSON Schemas from TypeScript types.

/** @import TS from "typescript" */
/** @import { Schema } from "../src/wire.js" */

/** A type that JSON can't carry. */
export class NotJson extends Error {}

/** Many tool-calling clients don't follow `$ref`, so a type that contains itself, or is this deep, takes anything. */
const MAX_DEPTH = 12;

export class Schemas {
  #ts;
  #checker;

  /**
   * @param {typeof TS} ts
   * @param {TS.TypeChecker} checker
   */
  constructor(ts, checker) {
    this.#ts = ts;
    this.#checker = checker;
  }

  /** @param {TS.Symbol | undefined} symbol */
  comment(symbol) {
    // JSDoc allows a hyphen between a parameter's name and its text.
    const text = this.#ts.displayPartsToString(symbol?.getDocumentationComment(this.#checker));
    return text.replace(/^- /, "").replaceAll("\r", "").trim();
  }

  /** @param {TS.Type} type */
  allowsUndefined(type) {
    return members(type).some((member) => member.flags & this.#ts.TypeFlags.VoidLike);
  }

  /** @type {(type: TS.Type, parents?: TS.Type[]) => Schema} */
  of(type, parents = []) {
    const { TypeFlags } = this.#ts;
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown | TypeFlags.Never | TypeFlags.VoidLike)) return {};
    if (parents.includes(type) || parents.length > MAX_DEPTH) return {};
    if (type.isUnion()) return this.anyOf(type.types, parents);
    if (type.isStringLiteral() || type.isNumberLiteral())
      return { type: typeof type.value, enum: [type.value] };
    if (type.flags & TypeFlags.BooleanLiteral) {
      return { type: "boolean", enum: [this.#checker.typeToString(type) === "true"] };
    }
    if (type.flags & TypeFlags.StringLike) return { type: "string" };
    if (type.flags & TypeFlags.NumberLike) return { type: "number" };
    if (type.flags & TypeFlags.Null) return { type: "null" };
    if (type.flags & TypeFlags.NonPrimitive) return { type: "object" };
    if (type.flags & TypeFlags.TypeParameter)
      return this.of(type.getConstraint() ?? this.#checker.getAnyType(), parents);
    if (type.isIntersection()) {
      if (type.getProperty("__skepInteger")) return { type: "integer" };
      const branded = type.types.find(
        (member) => member.flags & (TypeFlags.StringLike | TypeFlags.NumberLike),
      );
      if (branded) return this.of(branded, parents);
    }
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) throw this.#notJson(type);
    return this.#container(type, [...parents, type]);
  }

  /** @type {(types: TS.Type[], parents?: TS.Type[]) => Schema} */
  anyOf(types, parents = []) {
    /** @type {Schema[]} */
    const choices = [];
    for (const type of types.filter((type) => !this.allowsUndefined(type))) {
      const schema = this.of(type, parents);
      const sibling = schema.enum && choices.find((choice) => choice.enum && choice.type === schema.type);
      if (sibling) sibling.enum.push(...schema.enum);
      else choices.push(schema);
    }
    for (const choice of choices)
      if (choice.type === "boolean" && choice.enum.length === 2) delete choice.enum;
    return choices.length > 1 ? { anyOf: choices } : (choices[0] ?? {});
  }

  /** @type {(type: TS.Type, parents: TS.Type[]) => Schema} */
  #container(type, parents) {
    const checker = this.#checker;
    const isTuple = checker.isTupleType(type);
    if (!isTuple && !checker.isArrayType(type)) return this.#object(type, parents);
    const reference = /** @type {TS.TupleTypeReference} */ (type);
    const items = checker.getTypeArguments(reference).map((item) => this.of(item, parents));
    if (!isTuple) return { type: "array", items: items[0] };
    const { minLength, fixedLength } = reference.target;
    const rest =
      items.length > fixedLength ? { items: { anyOf: items.slice(fixedLength) } } : { maxItems: fixedLength };
    return { type: "array", prefixItems: items.slice(0, fixedLength), minItems: minLength, ...rest };
  }

  /** @type {(type: TS.Type, parents: TS.Type[]) => Schema} */
  #object(type, parents) {
    const fields = type
      .getProperties()
      .map((symbol) => ({ symbol, type: this.#checker.getTypeOfSymbol(symbol) }));
    // Dates, maps and other instances with methods would arrive as plain values.
    if ([type, ...fields.map((field) => field.type)].some((type) => type.getCallSignatures().length > 0)) {
      throw this.#notJson(type);
    }
    const schema = objectSchema(
      fields.map(({ symbol, type }) => ({
        name: symbol.name,
        schema: this.of(type, parents),
        description: this.comment(symbol),
        isOptional: Boolean(symbol.flags & this.#ts.SymbolFlags.Optional) || this.allowsUndefined(type),
      })),
    );
    const values = type.getStringIndexType() ?? type.getNumberIndexType();
    return values ? { ...schema, additionalProperties: this.of(values, parents) } : schema;
  }

  /** @param {TS.Type} type */
  #notJson(type) {
    return new NotJson(`JSON can't carry the type ${this.#checker.typeToString(type)}`);
  }
}

/** @type {(type: TS.Type) => TS.Type[]} */
export const members = (type) => (type.isUnion() ? type.types : [type]);

/** @typedef {{ name: string, schema: Schema, description?: string, isOptional: boolean }} Field */

/** @type {(fields: Field[]) => Schema} */
export function objectSchema(fields) {
  const properties = fields.map(({ name, schema, description }) => [
    name,
    description ? { ...schema, description } : schema,
  ]);
  const required = fields.filter((field) => !field.isOptional).map((field) => field.name);
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}
