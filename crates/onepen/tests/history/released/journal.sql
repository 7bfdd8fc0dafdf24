PRAGMA auto_vacuum = INCREMENTAL; PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE meta (
    id TEXT NOT NULL,      -- Names this journal, and starts the names of its staged files.
    secret BLOB NOT NULL,  -- Signs receipts and incarnations.
    epoch INTEGER NOT NULL
) STRICT;
INSERT INTO meta VALUES('a0ff3a40434f',X'3a6fc34dc70447de37eb8b88fb60bf6ca632f1752baa09747eb192ce215cae42',1);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    parent TEXT,
    task TEXT,
    incarnation INTEGER NOT NULL,  -- The seq at which the newest one began.
    last_seen INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO sessions VALUES('a0ff3a40434f-100000001','ann','test',NULL,NULL,4294967339,1798542402836);
INSERT INTO sessions VALUES('a0ff3a40434f-100000007','bob','test',NULL,NULL,4294967345,1798542403563);
INSERT INTO sessions VALUES('a0ff3a40434f-100000036','cat','test',NULL,NULL,4294967375,1798542403643);
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    session TEXT NOT NULL,  -- A session's id, or 'person' or 'outside'.
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint BLOB,       -- Null for an id that was asked about before it was used.
    outcome TEXT NOT NULL CHECK (outcome IN ('applied', 'rejected', 'unknown')),
    at INTEGER NOT NULL,
    refusal TEXT
) STRICT;
INSERT INTO changes VALUES(4294967301,'a0ff3a40434f-100000001','62f9a066dc83','edit',X'a96d7c321f7c0b94b9bacc9cc62e792dfb2510751f67fc2e9e45081d99f72306','applied',1798542402624,NULL);
INSERT INTO changes VALUES(4294967307,'a0ff3a40434f-100000007','f480d04d2343','edit',X'f3167fba66bfade39800ca953956831a0ce26d4acec6527d7a0a45c4cca397ad','applied',1798542402648,NULL);
INSERT INTO changes VALUES(4294967314,'a0ff3a40434f-100000001','f58f96e2c624','edit',X'd27a21440d323f0c422072c11a0417235b3bcf48d476b0223c9a0a9310fe56a3','applied',1798542402734,NULL);
INSERT INTO changes VALUES(4294967320,'a0ff3a40434f-100000001','98bc710e8993','edit',X'e56c5ffad6e359654f56cd67c3de69b7f27bc1c6c9139a5522f7b37a12850cc0','applied',1798542402762,NULL);
INSERT INTO changes VALUES(4294967326,'a0ff3a40434f-100000007','93515661b556','edit',X'3dbe6c6f12b65d60aa1d164f3765d05a886488ad5773f31a5c64a4e620688081','applied',1798542402787,NULL);
INSERT INTO changes VALUES(4294967332,'a0ff3a40434f-100000001','bb31c5efa3a4','write',X'556c03b90946c43ac6ce959e8f423c153bbd60d38bd2212a00457bf5109d2391','applied',1798542402808,NULL);
INSERT INTO changes VALUES(4294967338,'a0ff3a40434f-100000001','ed558d27d7cc','delete',X'f87ae16c12d1f8d23423fae2ff0aeae3173864e2d247f9e73812f121fdd2d908','applied',1798542402832,NULL);
INSERT INTO changes VALUES(4294967344,'a0ff3a40434f-100000007','fc15baf98b4c','rename',X'e05eee18a4990038c97b06374bcfa7cc8f678c95dc53b0f3d245771dcf89e6da','applied',1798542402855,NULL);
INSERT INTO changes VALUES(4294967349,'a0ff3a40434f-100000007','57b143100700','command',NULL,'applied',1798542402901,NULL);
INSERT INTO changes VALUES(4294967354,'a0ff3a40434f-100000036','60a666ebcc3e','command',NULL,'applied',1798542402928,NULL);
INSERT INTO changes VALUES(4294967359,'a0ff3a40434f-100000036','f9979e617b66','uncertain',NULL,'applied',1798542403452,NULL);
INSERT INTO changes VALUES(4294967365,'a0ff3a40434f-100000036','b84396965985','edit',X'9165413c7bc15bf631c1b122eac2b4f6ddd8f5da89a440fd53fc342dd8af8218','applied',1798542403582,NULL);
INSERT INTO changes VALUES(4294967369,'person','989dc9fb795b','undo',X'da682998e9d8f134790e369792a25b4ace67afa2ed78e5c20f546c7ae5dccbb0','applied',1798542403614,NULL);
INSERT INTO changes VALUES(4294967374,'a0ff3a40434f-100000036','812f3e1498c8','edit',X'367b5e1dc756ac1a21025aca4fac7e00c040adf07a02b94e84000cc9dd52a374','applied',1798542403638,NULL);
CREATE TABLE files (
    seq INTEGER NOT NULL,
    position INTEGER NOT NULL,
    path TEXT NOT NULL,
    source TEXT,  -- Where a moved file came from.
    effect TEXT,  -- Null if the change was refused before its effect was known.
    old BLOB,     -- Versions; null for an absent file.
    new BLOB,
    old_mode INTEGER,  -- Permission bits, or 0o120000 for a link; null if not known.
    new_mode INTEGER,
    PRIMARY KEY (seq, position)
) STRICT, WITHOUT ROWID;
INSERT INTO files VALUES(4294967301,0,'done.txt',NULL,'updated',X'd62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707',X'ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b',420,420);
INSERT INTO files VALUES(4294967307,0,'notes.txt',NULL,'updated',X'd62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707',X'ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182',420,420);
INSERT INTO files VALUES(4294967314,0,'notes.txt',NULL,'updated',X'ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182',X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',420,420);
INSERT INTO files VALUES(4294967320,0,'load.txt',NULL,'updated',X'd62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707',X'18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539',420,420);
INSERT INTO files VALUES(4294967326,0,'load.txt',NULL,'updated',X'18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539',X'9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285',420,420);
INSERT INTO files VALUES(4294967332,0,'made.txt',NULL,'created',NULL,X'9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004',NULL,NULL);
INSERT INTO files VALUES(4294967338,0,'gone.txt',NULL,'deleted',X'bb97a019766e5c0ca8e51abc540b1b6e51233902f8d4a9a3dbf4a8a74a80d12d',NULL,420,NULL);
INSERT INTO files VALUES(4294967344,0,'new.txt','old.txt','renamed',X'b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e',X'b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e',420,420);
INSERT INTO files VALUES(4294967349,0,'run.sh',NULL,'updated',X'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74',X'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74',420,493);
INSERT INTO files VALUES(4294967354,0,'shell.txt',NULL,'updated',X'5223128c999d911ad92fcd24830e9a75640bd3c7b42d7ded7a3e99f811d56311',X'796994470eb55633c67ba63adb28dad40ce705dc532ab5520a0e9b476d9775dc',420,420);
INSERT INTO files VALUES(4294967359,0,'unsure.txt',NULL,'created',NULL,X'ba01027dab1e4eb7129c2dd81b1a2dd664412aa58499d0888f5efde26bb326fc',NULL,420);
INSERT INTO files VALUES(4294967365,0,'notes.txt',NULL,'updated',X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',X'cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e',420,420);
INSERT INTO files VALUES(4294967369,0,'notes.txt',NULL,'updated',X'cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e',X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',420,420);
INSERT INTO files VALUES(4294967374,0,'done.txt',NULL,'updated',X'ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b',X'f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888',420,420);
CREATE TABLE intents (
    seq INTEGER PRIMARY KEY,
    steps TEXT NOT NULL,  -- The evidence that recovery compares with the disk.
    seal BLOB NOT NULL,   -- The SHA-256 of the change's fingerprint and `steps`.
    witnessed INTEGER NOT NULL DEFAULT 0,  -- How many steps are known to have been published.
    overruled INTEGER NOT NULL DEFAULT 0,  -- A person has chosen, so the evidence no longer counts.
    doubt TEXT,           -- Why the change is frozen.
    result TEXT           -- What a retry is answered.
) STRICT;
INSERT INTO intents VALUES(4294967301,'[{"replace":{"at":{"path":"done.txt","parents":[]},"slot":"a0ff3a40434f-100000005-0","old":{"identity":{"id":[10430162,0],"born":1798542402568333146},"version":"d62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707","size":63},"new":{"identity":{"id":[10430769,0],"born":1798542402619512690},"version":"ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b","size":66}}}]',X'af10b1a191a3260ac0744fe522dcd739b32af2ef6cd4e1c08f8d63e7b8cdd302',0,0,NULL,'{"id":"62f9a066dc83","outcome":"applied","refusal":null,"files":[{"path":"done.txt","from":null,"effect":"updated","version":"ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b","places":1,"line":1,"receipts":[{"path":"done.txt","version":"ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b","ranges":[[0,66]],"basis":"view","seq":4294967301,"signature":"db42eb091bed03ae2278b02df3d30f72"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967307,'[{"replace":{"at":{"path":"notes.txt","parents":[]},"slot":"a0ff3a40434f-10000000b-0","old":{"identity":{"id":[10430130,0],"born":1798542402564374964},"version":"d62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707","size":63},"new":{"identity":{"id":[10430545,0],"born":1798542402643512689},"version":"ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182","size":67}}}]',X'5f859608cc5ade5369a2b2399b5437f336dcfb67b2c7ab87b3e605312d84a83d',0,0,NULL,'{"id":"f480d04d2343","outcome":"applied","refusal":null,"files":[{"path":"notes.txt","from":null,"effect":"updated","version":"ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182","places":1,"line":9,"receipts":[{"path":"notes.txt","version":"ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182","ranges":[[0,67]],"basis":"view","seq":4294967307,"signature":"01fbb78f71c13d7a1f04bd0039fb4e49"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967314,'[{"replace":{"at":{"path":"notes.txt","parents":[]},"slot":"a0ff3a40434f-100000012-0","old":{"identity":{"id":[10430545,0],"born":1798542402643512689},"version":"ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182","size":67},"new":{"identity":{"id":[10430657,0],"born":1798542402731512685},"version":"fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222","size":70}}}]',X'5a43235fbd6e1e42de2f5d6429e35cc9a5462fbc43678165034e6ad8b353d99b',0,0,NULL,'{"id":"f58f96e2c624","outcome":"applied","refusal":null,"files":[{"path":"notes.txt","from":null,"effect":"updated","version":"fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222","places":1,"line":1,"receipts":[{"path":"notes.txt","version":"fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222","ranges":[[0,70]],"basis":"view","seq":4294967314,"signature":"6a50a001b9769b8fc26be3436343cf59"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967320,'[{"replace":{"at":{"path":"load.txt","parents":[]},"slot":"a0ff3a40434f-100000018-0","old":{"identity":{"id":[10430146,0],"born":1798542402567007252},"version":"d62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707","size":63},"new":{"identity":{"id":[10430465,0],"born":1798542402759512683},"version":"18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539","size":83}}}]',X'6be0ae18a4f25708cbbef203282be98ab01f9a0c2a81b00979be9da3a9de42ec',0,0,NULL,'{"id":"98bc710e8993","outcome":"applied","refusal":null,"files":[{"path":"load.txt","from":null,"effect":"updated","version":"18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539","places":1,"line":4,"receipts":[{"path":"load.txt","version":"18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539","ranges":[[0,83]],"basis":"view","seq":4294967320,"signature":"b249050ff53f97f44003f595202f0107"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967326,'[{"replace":{"at":{"path":"load.txt","parents":[]},"slot":"a0ff3a40434f-10000001e-0","old":{"identity":{"id":[10430465,0],"born":1798542402759512683},"version":"18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539","size":83},"new":{"identity":{"id":[10430146,0],"born":1798542402783512682},"version":"9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285","size":92}}}]',X'c94e8cbf99f0c0565f9d899d6d21abc386d70c49793ead987fe946e44c4f3462',0,0,NULL,'{"id":"93515661b556","outcome":"applied","refusal":null,"files":[{"path":"load.txt","from":null,"effect":"updated","version":"9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285","places":1,"line":5,"receipts":[{"path":"load.txt","version":"9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285","ranges":[[0,92]],"basis":"view","seq":4294967326,"signature":"0c10d74ba75042bdf2a6b2909f8511d8"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967332,'[{"create":{"at":{"path":"made.txt","parents":[]},"slot":"a0ff3a40434f-100000024-0","new":{"identity":{"id":[10430465,0],"born":1798542402803512681},"version":"9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004","size":5}}}]',X'ef9a847b3f5b15ac3e8a3106b2a4120cc9dde2d58fa670dfd98bed65094239d9',0,0,NULL,'{"id":"bb31c5efa3a4","outcome":"applied","refusal":null,"files":[{"path":"made.txt","from":null,"effect":"created","version":"9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004","places":0,"line":null,"receipts":[{"path":"made.txt","version":"9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004","ranges":[[0,5]],"basis":"view","seq":4294967332,"signature":"51101335d21b280c8ab77b87c9d309f4"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967338,'[{"delete":{"at":{"path":"gone.txt","parents":[]},"slot":"a0ff3a40434f-10000002a-0","old":{"identity":{"id":[10430195,0],"born":1798542402571326002},"version":"bb97a019766e5c0ca8e51abc540b1b6e51233902f8d4a9a3dbf4a8a74a80d12d","size":63}}}]',X'd41574469c20729bb6451b480333ca83b346eed5db101c1bf87965f39b730fde',0,0,NULL,'{"id":"ed558d27d7cc","outcome":"applied","refusal":null,"files":[{"path":"gone.txt","from":null,"effect":"deleted","version":null,"places":0,"line":null,"receipts":[]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967344,'[{"rename":{"at":{"path":"old.txt","parents":[]},"to":{"path":"new.txt","parents":[]},"old":{"identity":{"id":[10430177,0],"born":1798542402569728383},"version":"b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e","size":54}}}]',X'5165c282759a3f4d6f9a433ddf95dde010acf6b6382c2d6836e924c5104694fd',1,0,NULL,'{"id":"fc15baf98b4c","outcome":"applied","refusal":null,"files":[{"path":"new.txt","from":"old.txt","effect":"renamed","version":"b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e","places":0,"line":null,"receipts":[{"path":"new.txt","version":"b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e","ranges":[[0,54]],"basis":"view","seq":4294967344,"signature":"18555a4470314e5cd8b873386b02273d"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967365,'[{"replace":{"at":{"path":"notes.txt","parents":[]},"slot":"a0ff3a40434f-100000045-0","old":{"identity":{"id":[10430657,0],"born":1798542402731512685},"version":"fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222","size":70},"new":{"identity":{"id":[10430946,0],"born":1798542403579512645},"version":"cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e","size":70}}}]',X'821e5956ff76235edb0e54967236599c4cc2f5168ce4f29b2b27c364af0440d9',0,0,NULL,'{"id":"b84396965985","outcome":"applied","refusal":null,"files":[{"path":"notes.txt","from":null,"effect":"updated","version":"cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e","places":1,"line":5,"receipts":[{"path":"notes.txt","version":"cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e","ranges":[[0,70]],"basis":"view","seq":4294967365,"signature":"0a89028798d4ba6df064b0c56e5ebf2f"}]}],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967369,'[{"replace":{"at":{"path":"notes.txt","parents":[]},"slot":"a0ff3a40434f-100000049-0","old":{"identity":{"id":[10430946,0],"born":1798542403579512645},"version":"cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e","size":70},"new":{"identity":{"id":[10430657,0],"born":1798542403611512643},"version":"fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222","size":70}}}]',X'9508edb398a893ce0ae0a94d5dbba9628b9c839f046181e3ecbc0a047c188302',0,0,NULL,'{"id":"989dc9fb795b","outcome":"applied","refusal":null,"files":[],"shown":[],"lostClaims":[]}');
INSERT INTO intents VALUES(4294967374,'[{"replace":{"at":{"path":"done.txt","parents":[]},"slot":"a0ff3a40434f-10000004e-0","old":{"identity":{"id":[10430769,0],"born":1798542402619512690},"version":"ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b","size":66},"new":{"identity":{"id":[10430946,0],"born":1798542403635512642},"version":"f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888","size":70}}}]',X'2da2964f341370d085850cfed9f97f26fd1d996c13103ecb0f2cf2d31b38a7ab',0,0,NULL,'{"id":"812f3e1498c8","outcome":"applied","refusal":null,"files":[{"path":"done.txt","from":null,"effect":"updated","version":"f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888","places":1,"line":9,"receipts":[{"path":"done.txt","version":"f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888","ranges":[[0,70]],"basis":"view","seq":4294967374,"signature":"66349e28d77194c85dc5cfe0e92464e6"}]}],"shown":[],"lostClaims":[]}');
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL
) STRICT;
INSERT INTO events VALUES(1,4294967301,'file.changed');
INSERT INTO events VALUES(2,4294967307,'file.changed');
INSERT INTO events VALUES(3,4294967314,'file.changed');
INSERT INTO events VALUES(4,4294967320,'file.changed');
INSERT INTO events VALUES(5,4294967326,'file.changed');
INSERT INTO events VALUES(6,4294967332,'file.changed');
INSERT INTO events VALUES(7,4294967338,'file.changed');
INSERT INTO events VALUES(8,4294967344,'file.changed');
INSERT INTO events VALUES(9,4294967349,'file.changed');
INSERT INTO events VALUES(10,4294967354,'file.changed');
INSERT INTO events VALUES(11,4294967359,'file.changed');
INSERT INTO events VALUES(12,4294967365,'file.changed');
INSERT INTO events VALUES(13,4294967369,'file.changed');
INSERT INTO events VALUES(14,4294967374,'file.changed');
CREATE TABLE kept (
    seq INTEGER NOT NULL,
    path TEXT NOT NULL,
    version BLOB NOT NULL,
    PRIMARY KEY (seq, path, version)
) STRICT, WITHOUT ROWID;
CREATE TABLE contents (
    version BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    base BLOB,  -- The version that `zstd` needs as its prefix. A base has none itself.
    zstd BLOB NOT NULL
) STRICT;
INSERT INTO contents VALUES(X'd62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707',63,NULL,X'28b52ffd203f3d0100d86c696e6520310a6c696e6520323334353637380a6c696e6520390a06040340c00106045c2a5f');
INSERT INTO contents VALUES(X'ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b',66,NULL,X'28b52ffd2042550100f0636f6d6d69747465640a6c696e6520323334353637380a6c696e6520390a06040340c00106045c2a4b');
INSERT INTO contents VALUES(X'ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182',67,NULL,X'28b52ffd20435d0100f86c696e6520310a6c696e6520323334353637380a626f622773206e696e650a06040340c00106045c2a5f');
INSERT INTO contents VALUES(X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',70,NULL,X'28b52ffd20467d01002402616e6e2773206f6e650a6c696e6520323334353637380a626f622773206e696e650a06040340c00106045c2a4b');
INSERT INTO contents VALUES(X'18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539',83,NULL,X'28b52ffd2053ed0100f4026c696e6520310a6c696e65203233340a6e203d206c6f616428290a72657475726e206e353637380a6c696e6520390a06040340c0a9b03e2f1054be');
INSERT INTO contents VALUES(X'9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285',92,NULL,X'28b52ffd205c3d020084036c696e6520310a6c696e65203233340a6e203d206c6f616428666173743d54727565290a72657475726e206e353637380a6c696e6520390a06040340c0a9308fca4050f902');
INSERT INTO contents VALUES(X'9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004',5,NULL,X'28b52ffd20052900006d6164650a');
INSERT INTO contents VALUES(X'bb97a019766e5c0ca8e51abc540b1b6e51233902f8d4a9a3dbf4a8a74a80d12d',63,NULL,X'28b52ffd203f3d0100d8676f6e6520310a676f6e6520323334353637380a676f6e6520390a06040340c00106045c2a5f');
INSERT INTO contents VALUES(X'b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e',54,NULL,X'28b52ffd2036450100e86f6c6420310a6f6c6420320a6f6c64203334353637380a6f6c6420390a05040240c00106c49425');
INSERT INTO contents VALUES(X'3bc2a18515bbe2409e64c889c0e0d3c3329e35b238b9c1f45faac2be9e1cc4a5',21,NULL,X'28b52ffd2015a90000686973746f72795f64617973203d2033363530300a');
INSERT INTO contents VALUES(X'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74',5,NULL,X'28b52ffd2005290000747275650a');
INSERT INTO contents VALUES(X'5223128c999d911ad92fcd24830e9a75640bd3c7b42d7ded7a3e99f811d56311',72,NULL,X'28b52ffd2048550100f07368656c6c20310a7368656c6c20323334353637380a7368656c6c20390a06040440c00106045c2b75');
INSERT INTO contents VALUES(X'796994470eb55633c67ba63adb28dad40ce705dc532ab5520a0e9b476d9775dc',81,NULL,X'28b52ffd205175010004027368656c6c20310a7368656c6c2032333435363738390a617070656e6465640a07040440c00106041c6057ea');
INSERT INTO contents VALUES(X'ba01027dab1e4eb7129c2dd81b1a2dd664412aa58499d0888f5efde26bb326fc',6,NULL,X'28b52ffd200631000077686f73650a');
INSERT INTO contents VALUES(X'cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e',70,NULL,X'28b52ffd2046a501005402616e6e2773206f6e650a6c696e65203233340a756e643637380a626f622773206e696e650a0500600818f7675130180d050c');
INSERT INTO contents VALUES(X'f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888',70,NULL,X'28b52ffd20467d01002402636f6d6d69747465640a6c696e6520323334353637380a6361742773206e696e650a06040340c00106045c2a4b');
CREATE TABLE uses (
    version BLOB PRIMARY KEY,
    at INTEGER NOT NULL,
    bytes INTEGER NOT NULL  -- What it takes as old contents; 0 while it is a file's newest.
) STRICT, WITHOUT ROWID;
INSERT INTO uses VALUES(X'18269671854e1137e6813b7b5177aad513fc78fa4185e9db5f4882c75fdda539',1798542402787,70);
INSERT INTO uses VALUES(X'5223128c999d911ad92fcd24830e9a75640bd3c7b42d7ded7a3e99f811d56311',1798542402928,51);
INSERT INTO uses VALUES(X'796994470eb55633c67ba63adb28dad40ce705dc532ab5520a0e9b476d9775dc',1798542402928,0);
INSERT INTO uses VALUES(X'9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004',1798542402808,0);
INSERT INTO uses VALUES(X'9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285',1798542402787,0);
INSERT INTO uses VALUES(X'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74',1798542402901,14);
INSERT INTO uses VALUES(X'ad15e00052cfb85341d75b6c5c6fc68a2613fabce6be5a4982571c34a4923e9b',1798542403638,51);
INSERT INTO uses VALUES(X'b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e',1798542402855,49);
INSERT INTO uses VALUES(X'ba01027dab1e4eb7129c2dd81b1a2dd664412aa58499d0888f5efde26bb326fc',1798542403452,0);
INSERT INTO uses VALUES(X'bb97a019766e5c0ca8e51abc540b1b6e51233902f8d4a9a3dbf4a8a74a80d12d',1798542402832,48);
INSERT INTO uses VALUES(X'cd39b17ec31a5e7e2b86f67c0fee7db2dfcfc213e8d713a9330d6c85281be70e',1798542403614,61);
INSERT INTO uses VALUES(X'd62fc94c4be57b295c4671ff35e05a8a5065a582c77a4bef4017a1657141f707',1798542402762,48);
INSERT INTO uses VALUES(X'ee18f2abf3ee57c79fb7c6a019edaaf19c516d405474e08b9212d16834616182',1798542402734,52);
INSERT INTO uses VALUES(X'f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888',1798542403638,0);
INSERT INTO uses VALUES(X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',1798542403614,56);
CREATE TABLE upkeep (
    noted INTEGER NOT NULL,     -- The last event that `uses` takes into account.
    packed INTEGER NOT NULL,    -- The last whose contents were packed.
    silenced INTEGER NOT NULL,  -- The last whose stored reply was dropped.
    bytes INTEGER NOT NULL,     -- The sum over `uses`.
    flushes INTEGER NOT NULL    -- Raised to have something to flush.
) STRICT;
INSERT INTO upkeep VALUES(14,14,0,500,1);
CREATE TABLE undoes (
    seq INTEGER NOT NULL,
    target INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (seq, target, path)
) STRICT, WITHOUT ROWID;
INSERT INTO undoes VALUES(4294967369,4294967365,'notes.txt');
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    sender TEXT NOT NULL,
    request TEXT NOT NULL,
    recipient TEXT NOT NULL,
    text TEXT NOT NULL,
    at INTEGER NOT NULL,
    shown INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE checkpoint (
    path TEXT PRIMARY KEY,
    version BLOB,              -- Null for a file that is absent, or that could not be read.
    mode INTEGER,
    stamp INTEGER,             -- Of its metadata; null for an absent file.
    seq INTEGER NOT NULL,      -- No change up to this one is news.
    written INTEGER NOT NULL,  -- A tool has written it, so it is covered even if git ignores it.
    work TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO checkpoint VALUES('.onepen.toml',X'3bc2a18515bbe2409e64c889c0e0d3c3329e35b238b9c1f45faac2be9e1cc4a5',420,2033032559443611461,4294967346,0,NULL);
INSERT INTO checkpoint VALUES('done.txt',X'f14c9dcec019793c076dd2cf62c01c9d2ecc768a1f4e7f2430741e274e84f888',420,0,4294967376,1,'{"presence":null,"mode":null,"pieces":[{"lines":{"start":8,"end":9},"owner":{"session":"a0ff3a40434f-100000036","seq":4294967374,"at":1798542403638,"uncertain":false},"was":[800468047,2014930793],"tidying":false}],"origin":7961254526232592729}');
INSERT INTO checkpoint VALUES('gone.txt',NULL,NULL,NULL,4294967338,1,'{"presence":{"session":"a0ff3a40434f-100000001","seq":4294967338,"at":1798542402832,"uncertain":false},"mode":null,"pieces":[],"origin":null}');
INSERT INTO checkpoint VALUES('load.txt',X'9efc6db9c09476a4de7ab2b7559534ad8674a4cc25e4e30dae3b637a0417d285',420,1979447744176541919,4294967376,1,'{"presence":null,"mode":null,"pieces":[{"lines":{"start":4,"end":5},"owner":{"session":"a0ff3a40434f-100000007","seq":4294967326,"at":1798542402787,"uncertain":false},"was":[3591923811,122,3423515603],"tidying":false},{"lines":{"start":5,"end":6},"owner":{"session":"a0ff3a40434f-100000001","seq":4294967320,"at":1798542402762,"uncertain":false},"was":[],"tidying":false}],"origin":4926314743847475034}');
INSERT INTO checkpoint VALUES('made.txt',X'9ccbd3f1b19a1cdfd8d7c6ae48e9e822e2345f5be1a6187b19e41486c6941004',420,1449474198158117271,4294967376,1,'{"presence":{"session":"a0ff3a40434f-100000001","seq":4294967332,"at":1798542402808,"uncertain":false},"mode":null,"pieces":[{"lines":{"start":0,"end":1},"owner":{"session":"a0ff3a40434f-100000001","seq":4294967332,"at":1798542402808,"uncertain":false},"was":[],"tidying":false}],"origin":null}');
INSERT INTO checkpoint VALUES('new.txt',X'b4ac3077ecf6fcdbae76d50adc013accd90e078757def663d20b47c08407217e',420,-1734014739510304379,4294967376,1,'{"presence":{"session":"a0ff3a40434f-100000007","seq":4294967344,"at":1798542402855,"uncertain":false},"mode":null,"pieces":[{"lines":{"start":0,"end":9},"owner":{"session":"a0ff3a40434f-100000007","seq":4294967344,"at":1798542402855,"uncertain":false},"was":[],"tidying":false}],"origin":null}');
INSERT INTO checkpoint VALUES('notes.txt',X'fe09cc6b62e6d771d4659456ba29afdab61f01ddc094a707d53a2ddaf7864222',420,0,4294967376,1,'{"presence":null,"mode":null,"pieces":[{"lines":{"start":0,"end":1},"owner":{"session":"a0ff3a40434f-100000001","seq":4294967314,"at":1798542402734,"uncertain":false},"was":[800468047,1746488889],"tidying":false},{"lines":{"start":8,"end":9},"owner":{"session":"a0ff3a40434f-100000007","seq":4294967307,"at":1798542402648,"uncertain":false},"was":[800468047,2014930793],"tidying":false}],"origin":null}');
INSERT INTO checkpoint VALUES('old.txt',NULL,NULL,NULL,4294967344,0,'{"presence":{"session":"a0ff3a40434f-100000007","seq":4294967344,"at":1798542402855,"uncertain":false},"mode":null,"pieces":[],"origin":null}');
INSERT INTO checkpoint VALUES('run.sh',X'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74',493,-3288164713752208577,4294967376,0,'{"presence":null,"mode":{"session":"a0ff3a40434f-100000007","seq":4294967349,"at":1798542402901,"uncertain":false},"pieces":[],"origin":null}');
INSERT INTO checkpoint VALUES('shell.txt',X'796994470eb55633c67ba63adb28dad40ce705dc532ab5520a0e9b476d9775dc',420,4432949698232481413,4294967376,0,'{"presence":null,"mode":null,"pieces":[{"lines":{"start":9,"end":10},"owner":{"session":"a0ff3a40434f-100000036","seq":4294967354,"at":1798542402928,"uncertain":false},"was":[],"tidying":false}],"origin":12250307638722537068}');
INSERT INTO checkpoint VALUES('unsure.txt',X'ba01027dab1e4eb7129c2dd81b1a2dd664412aa58499d0888f5efde26bb326fc',420,4969252747487836725,4294967376,0,'{"presence":{"session":"a0ff3a40434f-100000036","seq":4294967359,"at":1798542403452,"uncertain":true},"mode":null,"pieces":[{"lines":{"start":0,"end":1},"owner":{"session":"a0ff3a40434f-100000036","seq":4294967359,"at":1798542403452,"uncertain":true},"was":[],"tidying":false}],"origin":null}');
CREATE TABLE parked (
    path TEXT PRIMARY KEY,
    version BLOB,
    parcel TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE shelved (
    path TEXT NOT NULL,
    version BLOB,  -- What `work` describes; null for an absent file. It does not keep the bytes.
    work TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE TABLE ledger (
    event INTEGER NOT NULL,  -- The last event that `checkpoint` takes into account.
    head TEXT,               -- The commit from which its work differs.
    whole INTEGER NOT NULL   -- Every file has been read once.
) STRICT;
INSERT INTO ledger VALUES(14,'504ccad19c595c3eb82ff317b8e7d6ef181ad35d',1);
CREATE TABLE commands (
    session TEXT NOT NULL,
    id TEXT NOT NULL,
    ended INTEGER,
    command TEXT NOT NULL,
    PRIMARY KEY (session, id)
) STRICT, WITHOUT ROWID;
INSERT INTO commands VALUES('a0ff3a40434f-100000007','57b143100700',1798542402911,'{"key":{"session":"a0ff3a40434f-100000007","id":"57b143100700"},"name":"bob","begin":{"id":"57b143100700","label":"sh -c ''chmod +x run.sh''","alone":false,"background":false,"detached":false,"inside":null},"seq":4294967346,"started":1798542402893,"stamped":1798542402893,"outcome":{"changes":["57b143100700"],"put_backs":[],"overruled":false,"topics":[]}}');
INSERT INTO commands VALUES('a0ff3a40434f-100000007','b2e1bfc1212c',1798542403563,'{"key":{"session":"a0ff3a40434f-100000007","id":"b2e1bfc1212c"},"name":"bob","begin":{"id":"b2e1bfc1212c","label":"sh -c ''touch ../began; until [ -e ../done ]; do sleep 0.1; done''","alone":false,"background":false,"detached":false,"inside":null},"seq":4294967355,"started":1798542402943,"stamped":1798542402943,"outcome":{"changes":[],"put_backs":[],"overruled":false,"topics":[]}}');
INSERT INTO commands VALUES('a0ff3a40434f-100000036','60a666ebcc3e',1798542402933,'{"key":{"session":"a0ff3a40434f-100000036","id":"60a666ebcc3e"},"name":"cat","begin":{"id":"60a666ebcc3e","label":"sh -c ''echo appended >>shell.txt''","alone":false,"background":false,"detached":false,"inside":null},"seq":4294967351,"started":1798542402922,"stamped":1798542402922,"outcome":{"changes":["60a666ebcc3e"],"put_backs":[],"overruled":false,"topics":[]}}');
INSERT INTO commands VALUES('a0ff3a40434f-100000036','f9979e617b66',1798542403457,'{"key":{"session":"a0ff3a40434f-100000036","id":"f9979e617b66"},"name":"cat","begin":{"id":"f9979e617b66","label":"sh -c ''echo whose >unsure.txt''","alone":false,"background":false,"detached":false,"inside":null},"seq":4294967356,"started":1798542403444,"stamped":1798542403444,"outcome":{"changes":["f9979e617b66"],"put_backs":[],"overruled":false,"topics":[]}}');
CREATE INDEX sessions_by_name ON sessions (name, incarnation);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE UNIQUE INDEX changes_by_id ON changes (id, session);
CREATE INDEX changes_by_session ON changes (session);
CREATE INDEX open_changes ON changes (seq) WHERE outcome = 'unknown';
CREATE INDEX files_by_path ON files (path, seq);
CREATE INDEX files_by_source ON files (source, seq) WHERE source IS NOT NULL;
CREATE INDEX contents_by_base ON contents (base) WHERE base IS NOT NULL;
CREATE INDEX uses_by_time ON uses (at);
CREATE INDEX old_uses ON uses (at) WHERE bytes > 0;
CREATE TRIGGER use_added AFTER INSERT ON uses
    BEGIN UPDATE upkeep SET bytes = bytes + new.bytes; END;
CREATE TRIGGER use_changed AFTER UPDATE OF bytes ON uses
    BEGIN UPDATE upkeep SET bytes = bytes + new.bytes - old.bytes; END;
CREATE TRIGGER use_removed AFTER DELETE ON uses
    BEGIN UPDATE upkeep SET bytes = bytes - old.bytes; END;
CREATE INDEX undoes_by_target ON undoes (target, path);
CREATE INDEX messages_by_request ON messages (sender, request);
CREATE INDEX unread_messages ON messages (recipient) WHERE NOT shown;
CREATE INDEX files_by_version ON checkpoint (version);
CREATE INDEX files_with_work ON checkpoint (path) WHERE work IS NOT NULL;
CREATE INDEX shelved_by_path ON shelved (path);
CREATE INDEX commands_by_end ON commands (ended);
COMMIT;
