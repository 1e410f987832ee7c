// YAML as Kubernetes reads it: the 1.2 core schema, plus 1.1's booleans, octal numbers and merge keys.
import { isAlias, isMap, isScalar, parseAllDocuments, visit, YAMLParseError } from 'yaml';
import type {
  Alias,
  Document,
  DocumentOptions,
  ErrorCode,
  LineCounter,
  Node,
  ParseOptions,
  ScalarTag,
  SchemaOptions,
  YAMLMap,
} from 'yaml';

const boolean11: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[yY]|yes|Yes|YES|on|On|ON|[nN]|no|No|NO|off|Off|OFF)$/,
  resolve: (text) => /^(y|on)/i.test(text),
};

const octal11: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^[-+]?0[0-7]+$/,
  resolve: (text) => Number.parseInt(text, 8),
};

const OPTIONS: ParseOptions & DocumentOptions & SchemaOptions = {
  schema: 'core',
  merge: true,
  customTags: (tags) => [boolean11, octal11, ...tags],
  prettyErrors: false,
  logLevel: 'error',
  // The package's own check compares each key with all before it.
  uniqueKeys: false,
};

function refuse(node: Node, document: Document, code: ErrorCode, message: string): void {
  const [from = 0, to = from] = node.range ?? [];
  document.errors.push(new YAMLParseError([from, to], code, message));
}

function refuseRepeatedKeys(map: YAMLMap, document: Document): void {
  const seen = new Set<unknown>();
  for (const { key } of map.items) {
    if (!isScalar(key)) continue;
    if (seen.has(key.value)) refuse(key, document, 'DUPLICATE_KEY', 'Map keys must be unique');
    seen.add(key.value);
  }
}

/** The package would search the document for each alias's anchor. It still counts how far aliases multiply. */
function link(alias: Alias, source: ReturnType<Alias['resolve']>, within: Document): void {
  if (!source)
    return refuse(alias, within, 'BAD_ALIAS', `the alias *${alias.source} has no anchor before it`);
  const resolve = alias.resolve.bind(alias);
  alias.resolve = (document, context) => {
    if (!context) return source;
    context.aliasResolveCache = [source];
    return resolve(document, context);
  };
}

/** In time linear in the text. A document's `errors` are in the order of the text. */
export function parseYaml(text: string, lineCounter?: LineCounter): Document.Parsed[] {
  const documents = parseAllDocuments(text, { ...OPTIONS, lineCounter });
  for (const document of documents) {
    const anchors = new Map<string, Exclude<Node, Alias>>();
    visit(document, {
      Node(_, node) {
        if (isAlias(node)) link(node, anchors.get(node.source), document);
        else if (node.anchor) anchors.set(node.anchor, node);
        if (isMap(node)) refuseRepeatedKeys(node, document);
      },
    });
    document.errors.sort((a, b) => a.pos[0] - b.pos[0]);
  }
  return documents;
}
