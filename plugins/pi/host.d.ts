// pi gives an extension its own copy of this package.
declare module "@earendil-works/pi-coding-agent";
