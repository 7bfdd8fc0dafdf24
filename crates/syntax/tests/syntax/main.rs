mod insertions;
mod review;
mod veto;

/// A text in which `«a|b»` is a place where mine has `a`, theirs has `b` and the base has nothing.
fn sides(marked: &str) -> [String; 3] {
    let mut sides = [const { String::new() }; 3];
    for (index, part) in marked.split(['«', '»']).enumerate() {
        let parts = match part.split_once('|') {
            Some((mine, theirs)) if index % 2 == 1 => ["", mine, theirs],
            _ => [part; 3],
        };
        sides.iter_mut().zip(parts).for_each(|(side, part)| side.push_str(part));
    }
    sides
}

fn merged(path: &str, marked: &str) -> Result<String, onepen_syntax::Rejection> {
    let [base, mine, theirs] = sides(marked);
    onepen_syntax::merge(path, [&base, &mine, &theirs])
}
