//! The model of the API into which the sources are merged.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use dexsmith_analysis::ClassFile;
use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_dex::{AccessFlags, Mutf8, descriptor};

use super::api_levels::ApiLevel;

/// All classes, by descriptor.
#[derive(Default)]
pub struct Api {
    pub classes: BTreeMap<String, Class>,
}

#[derive(Default)]
pub struct Class {
    /// `None` if no signature file declares the class.
    pub access: Option<AccessFlags>,
    /// The superclass, then the interfaces.
    pub supertypes: Vec<String>,
    pub generic_signature: String,
    /// Zero if the class is not in the public API.
    pub api_level: u8,
    pub members: BTreeMap<MemberKey, Member>,
}

/// The name and the types of a member. Its order is that of a DEX file's pools.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberKey {
    pub kind: MemberKind,
    pub name: String,
    /// The type of a field, or the return type of a method and then its parameter types.
    pub types: Vec<String>,
}

#[derive(Default)]
pub struct Member {
    /// `None` if no signature file declares the member.
    pub access: Option<AccessFlags>,
    pub generic_signature: String,
    pub exceptions: Vec<String>,
    /// Zero if the member is not in the public API.
    pub api_level: u8,
    /// True if the entry only records the API level of an inherited member.
    pub is_inherited: bool,
    /// True for a field with a compile-time constant value.
    pub is_constant: bool,
}

impl MemberKey {
    pub fn field(name: &str, ty: &str) -> Self {
        Self { kind: MemberKind::Field, name: name.to_owned(), types: vec![ty.to_owned()] }
    }

    pub fn method(name: &str, parameters: &[impl ToString], return_type: &str) -> Self {
        let types = [return_type.to_owned()].into_iter().chain(parameters.iter().map(ToString::to_string));
        Self { kind: MemberKind::Method, name: name.to_owned(), types: types.collect() }
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }
}

impl Api {
    /// Adds the `classes` and members that are not known yet.
    pub fn add_classes(&mut self, classes: Vec<(String, Class)>) {
        for (descriptor, mut class) in classes {
            let members = std::mem::take(&mut class.members);
            let known_members = &mut self.classes.entry(descriptor).or_insert(class).members;
            for (key, member) in members {
                known_members.entry(key).or_insert(member);
            }
        }
    }

    /// Adds each supertype that no source describes, as a class of which only the name is known.
    pub fn add_undescribed_supertypes(&mut self) {
        let supertypes = Vec::from_iter(self.classes.values().flat_map(|class| class.supertypes.clone()));
        supertypes.into_iter().for_each(|descriptor| _ = self.classes.entry(descriptor).or_default());
    }

    /// Sets the level of each class and member, and adds those that no signature file declares.
    ///
    /// `levels` repeat each member, even a constructor, in every subclass. A repetition is kept only if its level differs from
    /// the one that `PlatformClass::find_api_level` derives from the supertypes.
    pub fn add_api_levels(&mut self, levels: &[ApiLevel]) {
        // The table omits the methods of `Object`.
        let object = self.classes.entry("Ljava/lang/Object;".to_owned()).or_default();
        object.members.values_mut().for_each(|member| member.api_level = 1);
        let mut levels = Vec::from_iter(levels);
        let depths: HashMap<_, _> = self
            .classes
            .keys()
            .map(|descriptor| (descriptor.clone(), self.compute_depth(descriptor)))
            .collect();
        levels.sort_by_key(|entry| (entry.member.is_some(), depths.get(&entry.class)));
        for &ApiLevel { ref class, ref member, level } in levels {
            let Some(key) = member else {
                self.classes.entry(class.clone()).or_default().api_level = level;
                continue;
            };
            let is_declared = self.classes[class].members.contains_key(key);
            let is_resolved = !is_declared && self.resolves(class, key);
            if !is_resolved || self.derive_api_level(class, key) != Some(level) {
                let is_inherited = is_resolved && !key.is_constructor();
                let members = &mut self.classes.entry(class.clone()).or_default().members;
                members
                    .entry(key.clone())
                    .or_insert(Member { is_inherited, ..Member::default() })
                    .api_level = level;
            }
        }
        self.derive_override_levels();
    }

    /// Adds the overrides that `class_file` declares. A signature file omits an override that has the flags of the
    /// overridden method, but ART's verifier checks a receiver against the class that declares the method.
    pub fn add_overrides(&mut self, class_file: &ClassFile) -> Result<()> {
        let descriptor = class_file.descriptor().to_string();
        if self.classes.get(&descriptor).is_none_or(|class| class.api_level == 0) {
            return Ok(());
        }
        for (signature, access) in class_file.members().iter() {
            let types = signature.types()?.map(|ty| Ok(ty?.to_string())).collect::<Result<_>>()?;
            let key = MemberKey { kind: signature.kind(), name: signature.name()?.to_string(), types };
            let is_virtual = key.kind == MemberKind::Method
                && access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                && !access.intersects(AccessFlags::STATIC | AccessFlags::CONSTRUCTOR);
            let Some(mut inherited_access) = self.find_access(&descriptor, &key).filter(|_| is_virtual)
            else {
                continue;
            };
            // The class file may be of an older release, so it can only make the method concrete or public.
            inherited_access -= AccessFlags::ABSTRACT - access;
            if access.contains(AccessFlags::PUBLIC) {
                inherited_access = (inherited_access - AccessFlags::PROTECTED) | AccessFlags::PUBLIC;
            }
            let api_level = self.derive_api_level(&descriptor, &key).unwrap_or(0);
            let members = &mut self.classes.entry(descriptor.clone()).or_default().members;
            let member = members.entry(key).or_insert(Member { api_level, ..Member::default() });
            member.access.get_or_insert(inherited_access);
            member.is_inherited = false;
        }
        Ok(())
    }

    /// Returns the flags of the nearest declaration of `key` in `descriptor` or a supertype.
    fn find_access(&self, descriptor: &str, key: &MemberKey) -> Option<AccessFlags> {
        let class = self.classes.get(descriptor)?;
        let declared_access = class.members.get(key).and_then(|member| member.access);
        declared_access
            .or_else(|| class.supertypes.iter().find_map(|supertype| self.find_access(supertype, key)))
    }

    /// Removes the constants outside the public API, to save space. Compilers inline them, so no code references them.
    pub fn remove_hidden_constants(&mut self) {
        for class in self.classes.values_mut() {
            class.members.retain(|_, member| !member.is_constant || member.api_level != 0);
        }
    }

    /// Adds the members of a hidden API list, which has one smali reference on each line.
    pub fn add_hidden_members(&mut self, list: &str) -> Result<()> {
        for line in list.lines().filter(|line| line.starts_with('L')) {
            let (class, key) =
                parse_reference(line).with_context(|| format!("`{line}` is not a reference"))?;
            if dexsmith_analysis::platform::is_platform_name(Mutf8::new(class.as_bytes())) {
                self.classes.entry(class.to_owned()).or_default().members.entry(key).or_default();
            }
        }
        Ok(())
    }

    /// Gives a level to each declared override that the table of levels omits.
    fn derive_override_levels(&mut self) {
        let mut levels = Vec::new();
        for (descriptor, class) in &self.classes {
            for (key, _) in
                class.members.iter().filter(|(key, member)| member.api_level == 0 && !key.is_constructor())
            {
                levels.extend(
                    self.derive_api_level(descriptor, key)
                        .map(|level| (descriptor.clone(), key.clone(), level)),
                );
            }
        }
        for (descriptor, key, level) in levels {
            self.classes.entry(descriptor).or_default().members.entry(key).or_default().api_level = level;
        }
    }

    /// Returns the level at which `descriptor` inherits `key`.
    fn derive_api_level(&self, descriptor: &str, key: &MemberKey) -> Option<u8> {
        let class = &self.classes[descriptor];
        let levels = class.supertypes.iter().filter_map(|supertype| {
            match self.classes.get(supertype)?.members.get(key) {
                Some(member) => (member.api_level != 0).then_some(member.api_level),
                None => self.derive_api_level(supertype, key),
            }
        });
        levels.min().filter(|_| class.api_level != 0).map(|level| level.max(class.api_level))
    }

    fn resolves(&self, descriptor: &str, key: &MemberKey) -> bool {
        self.classes.get(descriptor).is_some_and(|class| {
            class.members.contains_key(key)
                || class.supertypes.iter().any(|supertype| self.resolves(supertype, key))
        })
    }

    /// Returns the length of the longest chain of supertypes of `descriptor`.
    fn compute_depth(&self, descriptor: &str) -> usize {
        let supertypes = self.classes.get(descriptor).into_iter().flat_map(|class| &class.supertypes);
        supertypes.map(|supertype| 1 + self.compute_depth(supertype)).max().unwrap_or(0)
    }
}

fn parse_reference(reference: &str) -> Option<(&str, MemberKey)> {
    let (class, member) = reference.split_once("->")?;
    if let Some((name, ty)) = member.split_once(':') {
        return Some((class, MemberKey::field(name, ty)));
    }
    let (name, prototype) = member.split_at(member.find('(')?);
    let (parameters, return_type) = descriptor::split_method(Mutf8::new(prototype.as_bytes()))?;
    Some((class, MemberKey::method(name, &parameters, &return_type.to_string())))
}
