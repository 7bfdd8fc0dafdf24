//! What the children of one node define, import or use as a key, and which of those repeat.
//!
//! A repeat that a language allows, such as an overload, has no name here, or a variant of its own.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use tree_sitter::Node;

use crate::{
    language::Language,
    parse::{Parsed, parts},
};

/// Wrappers nest a few deep in real code, and as deep as it likes in hostile input.
const WRAPPERS_MAX: usize = 16;

/// Rust's standard traits for which other crates have a derive macro of the same name.
const DERIVED: &str = "Add AsMut AsRef Debug Default Deref DerefMut Display Div Error From FromStr \
    Hash Index IndexMut Into IntoIterator Mul Neg Not Sub Sum TryFrom TryInto";

/// Two names of one scope clash if both their text and their variant are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub text: String,
    variant: String,
}

/// The names that several children of `scope` have, each with where those children are.
pub(crate) fn repeats(
    parsed: &Parsed,
    scope: Node,
    above: Option<Node>,
) -> Vec<(String, Vec<Range<usize>>)> {
    let mut places: HashMap<Name, Vec<Range<usize>>> = HashMap::new();
    let mut names = Names::new(parsed, scope, above);
    for child in parts(scope) {
        for name in names.of(child) {
            places.entry(name).or_default().push(child.byte_range());
        }
    }
    let repeated = places.into_iter().filter(|(_, places)| places.len() > 1);
    let mut repeated: Vec<_> = repeated.map(|(name, places)| (name.text, places)).collect();
    repeated.sort_by_key(|(name, places)| (places[0].start, name.clone()));
    repeated
}

/// Reads the children of one scope, in order.
pub(crate) struct Names<'p> {
    parsed: &'p Parsed<'p>,
    scope: &'p str,
    above: &'p str,
    /// Rust: the `#[cfg]` attributes since the last item.
    conditions: String,
    /// TOML: where the newest element of each array of tables starts.
    arrays: HashMap<String, usize>,
    /// C: how often each macro has been undefined.
    undefined: HashMap<&'p str, usize>,
    /// Python: how often statements of the module have used each variable that it has set.
    uses: HashMap<&'p str, usize>,
    /// The names that may be repeated in one way, and clash with any other.
    repeatable: HashSet<String>,
    found: Vec<Name>,
    depth: usize,
}

impl<'p> Names<'p> {
    pub(crate) fn new(parsed: &'p Parsed<'p>, scope: Node<'p>, above: Option<Node<'p>>) -> Self {
        Self {
            parsed,
            scope: scope.kind(),
            above: above.map_or("", |above| above.kind()),
            conditions: String::new(),
            arrays: HashMap::new(),
            undefined: HashMap::new(),
            uses: HashMap::new(),
            repeatable: HashSet::new(),
            found: Vec::new(),
            depth: 0,
        }
    }

    pub(crate) fn of(&mut self, child: Node) -> Vec<Name> {
        self.read(child);
        if !self.uses.is_empty() && !child.kind().ends_with("definition") {
            self.count_uses(child);
        }
        if child.kind() != "attribute_item" {
            self.conditions.clear();
        }
        std::mem::take(&mut self.found)
    }

    /// A script may set a variable anew once it has used it.
    fn count_uses(&mut self, statement: Node) {
        for word in self.parsed.source(statement).split(|c| !is_in_word(c)) {
            if let Some(uses) = self.uses.get_mut(word)
                && self.found.iter().all(|name| name.text != word)
            {
                *uses += 1;
            }
        }
    }

    fn read(&mut self, node: Node) {
        match self.parsed.language {
            Language::C | Language::Header => self.c(node),
            Language::Go => self.go(node),
            Language::Java => self.java(node),
            Language::JavaScript | Language::Tsx | Language::TypeScript => self.script(node),
            Language::Json | Language::LaxJson | Language::Notebook | Language::Yaml => {
                self.data(node)
            }
            Language::Python => self.python(node),
            Language::Rust => self.rust(node),
            Language::Toml => self.toml(node),
        }
    }

    /// Reads the children of a wrapper, such as `export`, as if they stood in its place.
    fn unwrap(&mut self, wrapper: Node) {
        if self.depth < WRAPPERS_MAX {
            self.depth += 1;
            parts(wrapper).into_iter().for_each(|child| self.read(child));
            self.depth -= 1;
        }
    }

    fn add(&mut self, text: &str, variant: &str) {
        if !text.is_empty() && text != "_" {
            let variant = format!("{variant}{}", self.conditions);
            self.found.push(Name { text: text.to_owned(), variant });
        }
    }

    /// For such a name as an interface's, whose repeats add to it.
    fn add_repeatable(&mut self, text: &str, variant: &str) {
        if self.repeatable.insert(format!("{variant} {text}")) {
            self.add(text, variant);
        }
    }

    /// Adds every child in a field.
    fn field(&mut self, node: Node, field: &str, variant: &str) {
        for child in node.children_by_field_name(field, &mut node.walk()) {
            if child.is_named() {
                self.add(self.parsed.source(child), variant);
            }
        }
    }

    fn key(&mut self, key: &str) {
        self.add(key.trim_matches(['"', '\'']), "key");
    }

    fn first(&self, node: Node) -> &'p str {
        node.named_child(0).map_or("", |child| self.parsed.source(child))
    }

    /// What an import binds: its alias, or else its name.
    fn bound(&self, node: Node) -> &'p str {
        match self.parsed.field(node, "alias") {
            "" => self.parsed.field(node, "name"),
            alias => alias,
        }
    }

    fn data(&mut self, node: Node) {
        let key = self.parsed.field(node, "key");
        if matches!(node.kind(), "pair" | "block_mapping_pair" | "flow_pair")
            && key != "<<"
            && self.scope != "flow_sequence"
        {
            self.key(key);
        }
    }

    fn toml(&mut self, node: Node) {
        let name = self.first(node).replace(['"', '\'', ' '], "");
        match node.kind() {
            "pair" => {
                self.key(&name);
                if node.named_child(0).is_some_and(|key| key.kind() == "dotted_key") {
                    self.add_repeatable(name.split('.').next().unwrap_or_default(), "key");
                }
            }
            "table_array_element" => _ = self.arrays.insert(name, node.start_byte()),
            // Each element of an array has its own tables below it.
            "table" => {
                let above = name.match_indices('.').take(WRAPPERS_MAX);
                let element = above.filter_map(|(at, _)| self.arrays.get(&name[..at])).max();
                let variant = element.map_or("key".into(), usize::to_string);
                self.add(&name, &variant);
                for pair in parts(node).into_iter().filter(|part| part.kind() == "pair") {
                    self.add_repeatable(&format!("{name}.{}", self.first(pair)), &variant);
                }
            }
            _ => {}
        }
    }

    fn python(&mut self, node: Node) {
        let parsed = self.parsed;
        match node.kind() {
            "function_definition" | "class_definition" => self.field(node, "name", ""),
            "decorated_definition" => {
                let (mut variant, is_class) =
                    ("", parsed.field(node, "definition").starts_with("class"));
                for decorator in parts(node).iter().filter(|part| part.kind() == "decorator") {
                    let called = parsed.source(*decorator).split('(').next().unwrap_or_default();
                    match called.rsplit(['.', '@']).next().unwrap_or_default().trim() {
                        "overload" | "register" | "dispatch" | "multimethod" if !is_class => return,
                        last @ ("setter" | "getter" | "deleter" | "expression") => variant = last,
                        _ => {}
                    }
                }
                if let Some(definition) = node.child_by_field_name("definition") {
                    self.field(definition, "name", variant);
                }
            }
            "import_statement" | "import_from_statement" | "future_import_statement" => {
                for name in node.children_by_field_name("name", &mut node.walk()) {
                    match name.kind() {
                        "aliased_import" => self.add(self.bound(name), ""),
                        _ => self.add(parsed.source(name), ""),
                    }
                }
            }
            "expression_statement" => self.unwrap(node),
            // In a function, assigning again is ordinary. So is building on the earlier value.
            "assignment" if self.scope == "module" || self.above == "class_definition" => {
                let name = parsed.field(node, "left");
                let mut words = parsed.field(node, "right").split(|c| !is_in_word(c));
                if name.chars().all(is_in_word) && !words.any(|word| word == name) {
                    let is_variable =
                        self.scope == "module" && name.starts_with(char::is_lowercase);
                    let uses = if is_variable { *self.uses.entry(name).or_default() } else { 0 };
                    self.add(name, &format!("variable{uses}"));
                }
            }
            "pair" => self.key(parsed.field(node, "key")),
            "keyword_argument" | "default_parameter" | "typed_default_parameter" => {
                self.field(node, "name", "");
            }
            "typed_parameter" => self.add(self.first(node), ""),
            "identifier" if self.scope == "parameters" => self.add(parsed.source(node), ""),
            _ => {}
        }
    }

    fn script(&mut self, node: Node) {
        let parsed = self.parsed;
        let has = |word| node.children(&mut node.walk()).any(|child| child.kind() == word);
        match node.kind() {
            "export_statement" if has("default") => {
                let declared = node.child_by_field_name("declaration").map(|child| child.kind());
                if !matches!(declared, Some("function_signature" | "interface_declaration")) {
                    self.add("default", "export");
                    self.unwrap(node);
                }
            }
            "export_statement" | "export_clause" | "lexical_declaration" | "named_imports" => {
                self.unwrap(node);
            }
            "import_statement" if parts(node).len() == 1 => self.field(node, "source", "import"),
            "import_statement" => self.unwrap(node),
            "import_clause" => {
                self.unwrap(node);
                if node.named_child(0).is_some_and(|first| first.kind() == "identifier") {
                    self.add(self.first(node), "");
                }
            }
            "namespace_import" => self.add(self.first(node), ""),
            "import_specifier" => self.add(self.bound(node), ""),
            "export_specifier" => self.add(self.bound(node), "export"),
            // `var` and an assignment may repeat a name, but seldom mean to for a function.
            "variable_declaration" => {
                for part in parts(node) {
                    match is_function(part.child_by_field_name("value")) {
                        true => self.read(part),
                        false => self.add_repeatable(parsed.field(part, "name"), ""),
                    }
                }
            }
            "expression_statement" if self.scope == "program" => self.unwrap(node),
            "assignment_expression"
                if self.scope == "program" && is_function(node.child_by_field_name("right")) =>
            {
                self.field(node, "left", "assigned");
            }
            "switch_case" => self.field(node, "value", "case"),
            "variable_declarator" => match node.child_by_field_name("name") {
                Some(pattern) if pattern.kind().ends_with("_pattern") => {
                    for part in parts(pattern) {
                        let part = part.child_by_field_name("value").unwrap_or(part);
                        if part.kind().contains("identifier") {
                            self.add(parsed.source(part), "");
                        }
                    }
                }
                _ => self.field(node, "name", ""),
            },
            "function_declaration"
            | "generator_function_declaration"
            | "class_declaration"
            | "abstract_class_declaration" => self.field(node, "name", ""),
            "type_alias_declaration" => self.field(node, "name", "type"),
            "interface_declaration" => self.add_repeatable(parsed.field(node, "name"), "type"),
            "enum_declaration" => {
                let name = parsed.field(node, "name");
                self.add_repeatable(name, "type");
                let members = node.child_by_field_name("body").map(parts).unwrap_or_default();
                let named = |member: &Node| parsed.source(*member).split([' ', '=']).next();
                for member in members.iter().filter_map(named).collect::<HashSet<_>>() {
                    self.add(&format!("{name}.{member}"), "member");
                }
            }
            "method_definition" | "public_field_definition" | "field_definition" => {
                let marks: Vec<_> =
                    ["static", "get", "set"].into_iter().filter(|&m| has(m)).collect();
                let variant = format!("key{}", marks.concat());
                self.field(node, "name", &variant);
                self.field(node, "property", &variant);
            }
            "property_signature" | "enum_assignment" => self.key(parsed.field(node, "name")),
            "property_identifier" if self.scope == "enum_body" => self.key(parsed.source(node)),
            "pair" => self.key(parsed.field(node, "key")),
            "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                self.key(parsed.source(node));
            }
            "object_assignment_pattern" => self.key(parsed.field(node, "left")),
            "jsx_attribute" => self.key(self.first(node)),
            "required_parameter" | "optional_parameter" => self.field(node, "pattern", ""),
            "identifier" if self.scope == "formal_parameters" => self.add(parsed.source(node), ""),
            _ => {}
        }
    }

    fn rust(&mut self, node: Node) {
        let parsed = self.parsed;
        match node.kind() {
            "attribute_item" if parsed.source(node).starts_with("#[cfg(") => {
                self.conditions.push_str(parsed.source(node));
            }
            "function_item"
            | "function_signature_item"
            | "const_item"
            | "static_item"
            | "enum_variant"
            | "field_declaration" => self.field(node, "name", ""),
            "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item"
            | "associated_type" | "mod_item" => self.field(node, "name", "type"),
            "impl_item" if !parsed.field(node, "trait").is_empty() => {
                let name = [parsed.field(node, "trait"), parsed.field(node, "type")].join(" for ");
                self.add(&name, parsed.field(node, "type_parameters"));
            }
            "impl_item" => self.rust_methods(node),
            "macro_definition" => self.field(node, "name", "macro"),
            "use_declaration" => self.rust_imports(node),
            // Attributes are children of these two, and may make a repeat legal.
            "field_initializer" | "shorthand_field_initializer" => {
                let name = parsed.source(node).split(':').next().unwrap_or_default();
                self.add(name.trim(), "");
            }
            "parameter" => self.field(node, "pattern", ""),
            _ => {}
        }
    }

    /// The blocks of one type share their names. A repeat within a block is that block's own.
    fn rust_methods(&mut self, block: Node) {
        let Some(body) = block.child_by_field_name("body") else { return };
        let head = &self.parsed.text[block.start_byte()..body.start_byte()];
        let mut inner = Names::new(self.parsed, body, Some(block));
        let functions = parts(body).into_iter().filter(|part| part.kind() != "impl_item");
        let names: HashSet<_> = functions.flat_map(|part| inner.of(part)).collect();
        for Name { text, variant } in names {
            self.add(&text, &format!("{}{variant}", head.trim_end()));
        }
    }

    /// Most imports go by their whole path: a module and a function can share a last name, and so
    /// can a trait of the standard library and a derive macro at the root of another crate.
    fn rust_imports(&mut self, declaration: Node) {
        let parsed = self.parsed;
        let argument = declaration.child_by_field_name("argument");
        let mut pending = Vec::from_iter(argument.map(|node| (String::new(), node, 0)));
        while let Some((path, node, depth)) = pending.pop() {
            match node.kind() {
                _ if depth > WRAPPERS_MAX => {}
                "use_list" => {
                    pending.extend(
                        parts(node).into_iter().map(|part| (path.clone(), part, depth + 1)),
                    );
                }
                "scoped_use_list" => {
                    let path = format!("{path}{}::", parsed.field(node, "path"));
                    pending
                        .extend(node.child_by_field_name("list").map(|list| (path, list, depth)));
                }
                _ => {
                    let path = path + parsed.source(node);
                    let (above, name) = path.rsplit_once("::").unwrap_or_default();
                    let is_type = name.starts_with(char::is_uppercase)
                        && name.contains(char::is_lowercase)
                        && name.chars().all(is_in_word)
                        && (above.contains("::") || !DERIVED.split(' ').any(|it| it == name));
                    match is_type {
                        true => self.add(name, "type"),
                        false => self.add(path.trim_end_matches("::self"), "import"),
                    }
                }
            }
        }
    }

    fn go(&mut self, node: Node) {
        let parsed = self.parsed;
        match node.kind() {
            "import_declaration" | "import_spec_list" | "type_declaration"
            | "const_declaration" | "var_declaration" | "var_spec_list" => self.unwrap(node),
            "import_spec" => {
                let path = parsed.field(node, "path").trim_matches('"');
                let is_version =
                    |part: &&str| part.strip_prefix('v').is_some_and(|it| it.parse::<u8>().is_ok());
                match parsed.field(node, "name") {
                    alias @ ("_" | ".") => self.add(path, alias),
                    // `api/core/v1` is named `v1`, and `chi/v5` is named `chi`.
                    "" => self.add(
                        path.rsplit('/').next().filter(|it| !is_version(it)).unwrap_or(path),
                        "",
                    ),
                    alias => self.add(alias, ""),
                }
            }
            "function_declaration" if parsed.field(node, "name") == "init" => {}
            "function_declaration"
            | "type_spec"
            | "type_alias"
            | "const_spec"
            | "var_spec"
            | "field_declaration"
            | "method_elem"
            | "parameter_declaration" => {
                self.field(node, "name", "");
            }
            "method_declaration" => self.field(node, "name", go_receiver(parsed, node)),
            // With several names, `:=` may repeat some.
            "short_var_declaration" => self.field(node, "left", ""),
            "keyed_element" => self.key(self.first(node)),
            "expression_case" => self.field(node, "value", "case"),
            _ => {}
        }
    }

    fn java(&mut self, node: Node) {
        let parsed = self.parsed;
        match node.kind() {
            "import_declaration" => {
                let path = parsed.source(node).trim_start_matches("import").trim_end_matches(';');
                let (path, is_type) =
                    (path.trim(), !path.contains(" static ") && !path.ends_with('*'));
                self.add(
                    if is_type { path.rsplit('.').next().unwrap_or(path) } else { path },
                    "import",
                );
            }
            "class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration"
            | "annotation_type_declaration" => self.field(node, "name", "type"),
            "method_declaration" | "constructor_declaration" => {
                let parameters = node.child_by_field_name("parameters").map(parts);
                let kind = |parameter: &Node| match parsed.field(*parameter, "type") {
                    "" => parsed.source(*parameter).to_owned(),
                    kind => [kind, parsed.field(*parameter, "dimensions")].concat(),
                };
                let kinds: Vec<_> = parameters.iter().flatten().map(kind).collect();
                self.field(node, "name", &format!("({})", kinds.join(",").replace(' ', "")));
            }
            "field_declaration" | "constant_declaration" | "local_variable_declaration" => {
                self.unwrap(node);
            }
            "switch_block_statement_group" | "switch_rule" => self.add(self.first(node), "case"),
            "variable_declarator" | "enum_constant" | "formal_parameter" => {
                self.field(node, "name", "");
            }
            _ => {}
        }
    }

    fn c(&mut self, node: Node) {
        let parsed = self.parsed;
        match node.kind() {
            // What parses badly is often C++ or a macro, whose repeats may be legal.
            "function_definition" if node.has_error() => {}
            // A header may be C++, whose overloads differ in their parameters.
            "function_definition" if parsed.language == Language::Header => {
                if let Some(declarator) = node.child_by_field_name("declarator") {
                    self.add(c_declared(parsed, declarator), parsed.source(declarator));
                }
            }
            "function_definition" | "field_declaration" | "init_declarator" | "type_definition" => {
                for declarator in node.children_by_field_name("declarator", &mut node.walk()) {
                    self.add(c_declared(parsed, declarator), "");
                }
            }
            "declaration" if self.scope == "compound_statement" && !node.has_error() => {
                for declarator in node.children_by_field_name("declarator", &mut node.walk()) {
                    if declarator.kind() != "function_declarator" {
                        self.add(c_declared(parsed, declarator), "");
                    }
                }
            }
            "declaration" => self.unwrap(node),
            "struct_specifier" | "union_specifier" | "enum_specifier"
                if node.child_by_field_name("body").is_some() =>
            {
                self.field(node, "name", "tag");
            }
            "enumerator" => self.field(node, "name", ""),
            "case_statement" => self.field(node, "value", "case"),
            "initializer_pair" => {
                self.key(parsed.source(node).split('=').next().unwrap_or_default().trim());
            }
            "preproc_call" if parsed.field(node, "directive") == "#undef" => {
                *self.undefined.entry(parsed.field(node, "argument").trim()).or_default() += 1;
            }
            "preproc_def" | "preproc_function_def" => {
                let name = parsed.field(node, "name");
                self.add(name, &format!("macro{:?}", self.undefined.get(name)));
            }
            // Other files, such as tables of macro calls, are made to be included often.
            "preproc_include" => {
                let path = parsed.field(node, "path").trim_matches(['"', '<', '>']);
                if path.ends_with(".h") {
                    self.add(path, &format!("include{}", self.undefined.len()));
                }
            }
            _ => {}
        }
    }
}

pub(crate) fn is_function(value: Option<Node>) -> bool {
    value.is_some_and(|value| matches!(value.kind(), "arrow_function" | "function_expression"))
}

pub(crate) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The type that a Go method belongs to.
pub(crate) fn go_receiver<'a>(parsed: &Parsed<'a>, method: Node) -> &'a str {
    let receiver = method.child_by_field_name("receiver").and_then(|list| list.named_child(0));
    let kind = receiver.map_or("", |receiver| parsed.field(receiver, "type"));
    kind.trim_start_matches('*').split('[').next().unwrap_or_default()
}

/// The name inside a C declarator's pointers, parentheses and parameters.
pub(crate) fn c_declared<'a>(parsed: &Parsed<'a>, declarator: Node) -> &'a str {
    let inner = |node: &Node<'_>| node.kind().ends_with("declarator");
    let mut node = declarator;
    for _ in 0..WRAPPERS_MAX {
        match node.child_by_field_name("declarator").or_else(|| node.named_child(0)) {
            Some(next) if inner(&node) => node = next,
            _ => break,
        }
    }
    if node.kind().ends_with("identifier") { parsed.source(node) } else { "" }
}
