//! The third act: the work of the race goes to a branch for each agent.

use anyhow::Result;

use super::{
    checkout::{Checkout, output},
    edits::{AGENTS, Edit, agent_name},
    table,
};

pub fn run(checkout: &Checkout) -> Result<()> {
    table::begin(
        "\nA branch each.",
        "After the race, `onepen commit --branch` sorts the edits by agent.",
        ["made", "committed", "others'"],
    );
    let on_disk = Edit::found(|file| checkout.read(file))?;
    let count = |number: usize, revision: &str| -> Result<_> {
        let own = |edits: &[Edit]| edits.iter().filter(|edit| edit.agent() == number).count();
        let held =
            Edit::found(|file| output(&mut checkout.git(&format!("show {revision}:{file}"))))?;
        Ok([own(&on_disk), own(&held), held.len() - own(&held)])
    };
    for number in 0..AGENTS {
        let name = agent_name(number);
        output(&mut checkout.onepen(&format!("commit --session {name} --branch {name} -m Edit")))?;
        let row @ [made, committed, others] = count(number, &name)?;
        table::row(&format!("branch {name}"), row, "");
        table::expect(committed == made && others == 0)?;
    }
    output(&mut checkout.git("commit -qam Edit"))?;
    table::row("agent-0's `git commit -a`", count(0, "HEAD")?, "");
    Ok(())
}
