// YAML as Kubernetes reads it: the 1.2 core schema, plus 1.1's booleans, octal numbers and merge keys.
import type { DocumentOptions, ParseOptions, ScalarTag, SchemaOptions } from 'yaml';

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

export const YAML_OPTIONS: ParseOptions & DocumentOptions & SchemaOptions = {
  schema: 'core',
  merge: true,
  customTags: (tags) => [boolean11, octal11, ...tags],
  prettyErrors: false,
  logLevel: 'error',
};
