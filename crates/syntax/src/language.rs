//! Which grammar reads a file.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    C,
    Go,
    /// A `.h` file, which may be C or another language of its family.
    Header,
    Java,
    JavaScript,
    Json,
    /// JSON with trailing commas, as the settings of editors and compilers have them.
    LaxJson,
    Notebook,
    Python,
    Rust,
    Toml,
    Tsx,
    TypeScript,
    Yaml,
}

const LAX_JSON: [&str; 5] = ["tsconfig", "jsconfig", "devcontainer", ".devcontainer", "deno"];

/// The last name of a path in lower case, split at its last dot.
pub(crate) fn stem_and_extension(path: &str) -> (String, String) {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    (stem.to_owned(), extension.to_owned())
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        let (stem, extension) = stem_and_extension(path);
        let is_lax =
            || LAX_JSON.iter().any(|start| stem.starts_with(start)) || path.contains(".vscode/");
        Some(match extension.as_str() {
            "c" => Self::C,
            "h" => Self::Header,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "json" if !is_lax() => Self::Json,
            "json" | "jsonc" => Self::LaxJson,
            "ipynb" => Self::Notebook,
            "py" | "pyi" | "pyw" => Self::Python,
            "rs" => Self::Rust,
            "toml" => Self::Toml,
            "tsx" => Self::Tsx,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "yaml" | "yml" => Self::Yaml,
            _ => return None,
        })
    }

    pub(crate) fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::C | Self::Header => tree_sitter_c::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Json | Self::LaxJson | Self::Notebook => tree_sitter_json::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Toml => tree_sitter_toml_ng::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Yaml => tree_sitter_yaml::LANGUAGE,
        }
        .into()
    }
}
