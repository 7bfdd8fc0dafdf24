//! A `git.exe` for Wine, which runs the machine's own git, so that tests there have a real one.
//!
//! Wine starts a Linux program but cannot hand it a Windows pipe, so the three standard streams go
//! over loopback. Absolute paths in arguments and variables are translated; output is not.
#![allow(unsafe_code)]

#[cfg(not(windows))]
fn main() {}

#[cfg(windows)]
fn main() -> std::io::Result<()> {
    std::process::exit(wine::run_git()?)
}

#[cfg(windows)]
mod wine {
    use std::ffi::{CStr, CString, c_char};
    use std::io::{self, Read, Write};
    use std::net::TcpListener;
    use std::{env, ptr, thread};

    const SCRIPT: &str = r#"at=/dev/tcp/127.0.0.1; exec <$at/$1 >$at/$2 2>$at/$3
        cd "$4" && shift 4 && exec env -i PATH="$PATH" "$@""#;

    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        fn __wine_unix_spawnvp(words: *const *const c_char, wait: i32) -> i32;
    }

    #[link(name = "kernel32", kind = "raw-dylib")]
    unsafe extern "C" {
        fn wine_get_unix_file_name(path: *const u16) -> *const c_char;
    }

    pub fn run_git() -> io::Result<i32> {
        let listen = || TcpListener::bind("127.0.0.1:0");
        let [input, output, errors] = [listen()?, listen()?, listen()?];
        let mut words = ["/bin/bash", "--norc", "-c", SCRIPT, "git.exe"].map(String::from).to_vec();
        for stream in [&input, &output, &errors] {
            words.push(stream.local_addr()?.port().to_string());
        }
        words.push(translated(&env::current_dir()?.to_string_lossy()));
        let variables = env::vars().filter(|(name, _)| name.starts_with("GIT_") || name == "HOME");
        words.extend(variables.map(|(name, value)| format!("{name}={}", translated(&value))));
        words.push("git".to_owned());
        words.extend(env::args().skip(1).map(|word| translated(&word)));

        // Git may end without reading its input, so nothing waits for this thread.
        thread::spawn(move || pump(io::stdin(), input.accept()?.0));
        thread::scope(|scope| {
            scope.spawn(|| pump(output.accept()?.0, io::stdout()));
            scope.spawn(|| pump(errors.accept()?.0, io::stderr()));
            Ok(run_on_linux(&words))
        })
    }

    /// Passes bytes on at once, since a caller may wait for one answer before it asks again.
    fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer)? {
            to.write_all(&buffer[..length])?;
            to.flush()?;
        }
        Ok(())
    }

    /// Translates a word that is an absolute Windows path, or that ends in `=` and one.
    fn translated(word: &str) -> String {
        let start = word.find('=').map_or(0, |at| at + 1);
        let (option, path) = word.split_at(start);
        let [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..] =
            path.trim_start_matches(r"\\?\").as_bytes()
        else {
            return word.to_owned();
        };
        let wide: Vec<u16> = path.encode_utf16().chain([0]).collect();
        // SAFETY: The argument ends in NUL, and so does a result that is not null.
        let found = unsafe {
            wine_get_unix_file_name(wide.as_ptr()).as_ref().map(|name| CStr::from_ptr(name))
        };
        found.map_or(word.to_owned(), |name| format!("{option}{}", name.to_string_lossy()))
    }

    fn run_on_linux(words: &[String]) -> i32 {
        let words: Vec<_> =
            words.iter().map(|word| CString::new(&**word).expect("a word has no NUL")).collect();
        let pointers: Vec<_> =
            words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
        // SAFETY: The list ends in null, and its strings outlive the call.
        unsafe { __wine_unix_spawnvp(pointers.as_ptr(), 1) }
    }
}
