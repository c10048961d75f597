//! Judges inline code by what the library functions that it calls would do.

use super::source::{self, Invocation};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{GuardResult, Rule, Touch, rules};

/// What a function does with its arguments.
#[derive(Clone, Copy)]
enum Effect {
    Runs,
    Evaluates,
    Opens,
    Enters,
    Refused(&'static Rule),
    /// The function requests a URL.
    Requests,
    /// The function connects to a host.
    Connects,
    Writes,
    /// The function writes its second argument.
    Copies,
    Moves,
    Removes,
}

/// The functions with each effect. They are listed by the last part of their name, or by the whole name
/// where that part is too common.
#[rustfmt::skip]
const FUNCTIONS: &[(Effect, &str)] = &[
    (Effect::Evaluates, "eval"),
    (Effect::Runs, "` system popen Popen subprocess.run subprocess.call sp.run run call check_call check_output getoutput \
                    getstatusoutput exec child_process.exec execSync execFile* execv* execl* spawn spawnSync shell_exec \
                    passthru os.execute Open3.* qx"),
    (Effect::Opens, "open fopen openSync File.new"),
    (Effect::Enters, "chdir"),
    (Effect::Refused(rules::SEND), "SMTP SMTP_SSL FTP FTP_TLS SSHClient nodemailer.createTransport"),
    (Effect::Refused(rules::CLOUD), "boto3.client boto3.resource boto3.Session.client boto3.Session.resource"),
    (Effect::Refused(rules::DATABASE), "psycopg.connect psycopg2.connect asyncpg.connect pymysql.connect MySQLdb.connect \
                    mysql.connector.connect pyodbc.connect MongoClient redis.Redis redis.from_url redis.createClient \
                    pg.Client pg.Pool PG.connect"),
    (Effect::Requests, "fetch globalThis.fetch axios got urlopen urlretrieve file_get_contents curl_init URI.open"),
    (Effect::Connects, "HTTPConnection HTTPSConnection create_connection socket.socket.connect net.connect \
                        net.createConnection tls.connect TCPSocket.new fsockopen"),
    (Effect::Writes, "write_text write_bytes writeFile* appendFile* createWriteStream mkdir* makedirs touch chmod* \
                      File.write IO.write file_put_contents FileUtils.mkdir_p to_csv extractall Bun.write writeTextFile*"),
    (Effect::Copies, "shutil.copy* shutil.unpack_archive copyFile* cpSync fs.cp fs.promises.cp symlink* FileUtils.cp*"),
    (Effect::Moves, "shutil.move os.rename os.replace rename renameSync fs.rename fs.promises.rename *Path.rename \
                     File.rename FileUtils.mv"),
    (Effect::Removes, "rmtree os.remove unlink* rmdir* rmSync fs.rm fs.promises.rm Deno.remove* File.delete FileUtils.rm*"),
];

/// Names that count only as plain functions. A method with such a name is mostly the project's own.
const COMMON_NAMES: &str = "run call exec fetch rename got";
/// HTTP libraries. The next two lists are their methods, and their sessions' methods, that make a request.
const CLIENTS: &str = "requests.* httpx.* aiohttp.* urllib3.* axios.* got.* http.* https.* Net.HTTP.* Faraday.* HTTParty.*";
const ASKS: &str = "get head options request stream get_response";
const SENDS: &str = "post put patch delete post_form";
/// Code that names one of these talks to a stand-in.
const MOCKS: &str = "unittest.mock moto respx requests_mock responses.activate nock";

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn effect(name: &str) -> Option<Effect> {
    let last = last_part(name);
    if in_list(CLIENTS, name) && (in_list(ASKS, last) || in_list(SENDS, last)) {
        return Some(Effect::Requests);
    }
    let matches = |(_, names): &&(Effect, &str)| {
        in_list(names, name) || (!in_list(COMMON_NAMES, last) && in_list(names, last))
    };
    FUNCTIONS.iter().find(matches).map(|(effect, _)| *effect)
}

impl Shell<'_> {
    /// Checks inline code. `ticks` says whether backticks run a command, as in Perl, Ruby and PHP.
    pub(super) fn code(&mut self, code: &str, backticks_run: bool) -> GuardResult {
        if code.trim() == value::HIDDEN {
            return rules::HIDDEN.deny("decoded or downloaded code");
        }
        let calls = source::invocations(code, backticks_run, &|name| self.variable(name), |name| {
            effect(name).is_some()
        });
        let is_mocked =
            code.split([' ', '\n', ';', ',', '@', '\'', '"']).any(|word| in_list(MOCKS, word));
        // If the code names this machine, an address that cannot be followed is most likely local too.
        let names_local = ["localhost", "127.0.0.1"].iter().any(|host| code.contains(host));
        for call in calls.iter().filter(|call| backticks_run || call.name != "`") {
            match effect(&call.name) {
                Some(Effect::Requests | Effect::Refused(_)) if is_mocked => {}
                Some(Effect::Requests) => self.request_in_code(call, names_local)?,
                Some(effect) => self.nested(|shell| shell.invocation(effect, call))?,
                None => {}
            }
        }
        Ok(())
    }

    fn request_in_code(&self, call: &Invocation, names_local: bool) -> GuardResult {
        let last = last_part(&call.name);
        let has_method = in_list("request stream", last)
            && in_list("GET HEAD OPTIONS POST PUT PATCH DELETE", &call.text(0).to_uppercase());
        let url = call.text(usize::from(has_method));
        let method = if has_method { call.text(0) } else { last };
        let sends = in_list(SENDS, &method.to_lowercase()) || (call.has_body && method != "get");
        if url.contains("://") && !in_list("php:* file:*", url) {
            self.request(url, sends && !names_local)
        } else if url.starts_with(value::is_gap) && sends && !names_local {
            rules::NETWORK.deny(format!("{}({url})", call.name))
        } else {
            Ok(())
        }
    }

    fn invocation(&mut self, effect: Effect, call: &Invocation) -> GuardResult {
        let first = call.text(0);
        let second = call.text(1);
        // A method such as `path.unlink()` acts on its receiver.
        let is_on_path = in_list("write_text write_bytes", last_part(&call.name))
            || (first.is_empty() && call.name.contains('.'));
        let subject = if is_on_path { &call.receiver } else { first };
        match effect {
            Effect::Runs => self.spawn_in_code(call),
            Effect::Evaluates => self.code(first, false),
            Effect::Opens => self.open_in_code(call),
            Effect::Enters => {
                self.enter(first);
                Ok(())
            }
            Effect::Refused(rule) => rule.deny(&call.name),
            Effect::Connects if first.ends_with(".sock") => Ok(()),
            // Node's functions take the port first, and then the host.
            Effect::Connects if !value::is_known(first) && second.contains('.') => {
                self.request(second, false)
            }
            Effect::Connects | Effect::Requests => self.request(first, false),
            Effect::Writes if call.name.ends_with("extractall") => {
                self.check_write(if first.is_empty() { "." } else { first }, Touch::Content)
            }
            Effect::Writes => self.check_write(subject, Touch::Content),
            Effect::Copies => self.check_write(second, Touch::Content),
            Effect::Moves => {
                self.check_write(first, Touch::Entry)?;
                self.check_write(second, Touch::Content)
            }
            Effect::Removes => self.check_write(subject, Touch::Entry),
        }
    }

    fn open_in_code(&self, call: &Invocation) -> GuardResult {
        let is_mode = |text: &str| {
            text.len() <= 3
                && text.contains(['w', 'a', 'x', '+', '>'])
                && text.chars().all(|c| "rwaxbt+>".contains(c))
        };
        let path = match (call.text(0), call.text(1)) {
            (mode, _) if is_mode(mode) && call.name.contains('.') => call.receiver.clone(),
            // Perl's `open` takes a handle, and then the mode and the path, together or apart.
            (_, mode) if mode.starts_with('>') => {
                format!("{}{}", mode.trim_matches(['>', ' ']), call.text(2))
            }
            (path, mode) if is_mode(mode) => path.to_owned(),
            _ => return Ok(()),
        };
        self.check_write(&path, Touch::Content)
    }

    fn spawn_in_code(&mut self, call: &Invocation) -> GuardResult {
        let mut words = call.arguments.concat();
        if call.name.contains("execv") || call.name.contains("execl") {
            // These functions take the program's name twice.
            words.drain(..words.len().min(1));
        }
        let ran = match words.first() {
            Some(text) if call.name == "exec" && text.contains('(') => {
                return self.code(text, false);
            }
            Some(text) if text.contains(' ') => self.clone().run_text(text, None),
            _ => self.clone().run(&words, None),
        };
        match ran {
            // The function may only share its name with one that runs commands, so bad syntax proves nothing.
            Err(denial) if denial.rule != rules::SYNTAX => Err(denial),
            _ => Ok(()),
        }
    }
}
