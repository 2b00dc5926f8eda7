package localservice

var SaveUserConfig = saveUserConfig
