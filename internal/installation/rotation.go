package installation

// RevokeAnnotation on OperatorSecret holds an operator's certificate, and asks the service to replace the CA that signed it.
// The service removes it when it has done so.
const RevokeAnnotation = "wetdock.io/revoke"
