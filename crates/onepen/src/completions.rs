//! `onepen completions`: the command line, described for a shell or for `man`.

use std::{io::Write, process::ExitCode};

use clap_complete::Shell;

/// Print a shell's completion script
///
/// For bash, put `source <(onepen completions bash)` in ~/.bashrc.
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(required_unless_present = "man")]
    shell: Option<Shell>,
    /// Print the manual page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

pub fn run(args: Args, mut cli: clap::Command) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    match args.shell {
        Some(shell) => clap_complete::generate(shell, &mut cli, "onepen", &mut text),
        None => manual(cli, &mut text)?,
    }
    anstream::print!("{}", String::from_utf8_lossy(&text));
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each command.
fn manual(cli: clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let whole = clap_mangen::Man::new(cli.clone());
    whole.render_title(page)?;
    whole.render_name_section(page)?;
    whole.render_synopsis_section(page)?;
    for command in cli.get_subcommands().filter(|command| !command.is_hide_set()) {
        writeln!(page, ".SH \"ONEPEN {}\"", command.get_name().to_uppercase())?;
        let (man, mut part) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        page.extend(String::from_utf8_lossy(&part).replace("\n.SH ", "\n.SS ").bytes());
    }
    whole.render_version_section(page)
}
